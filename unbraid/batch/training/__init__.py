"""Training the default model. Only `fit` and `trainer` need torch."""
