"""Trains the default model (`trainer`), and DiHRL and the reviewers, which share `loop`."""
