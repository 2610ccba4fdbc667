"""`unbraid corpus download`: the labelled chat that the shipped models learn from."""
