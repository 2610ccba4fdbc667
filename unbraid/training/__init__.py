"""Training: the default model in `trainer`; `dihrl` and `review`, which share `loop`."""
