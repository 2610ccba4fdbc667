"""Readers of chat whose true threads are known, for evaluation and training."""
