"""Work on whole logs: replay, metrics and training."""
