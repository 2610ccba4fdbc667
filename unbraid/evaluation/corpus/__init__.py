"""`unbraid corpus download`: fetches the labelled chat that the shipped models learn from."""
