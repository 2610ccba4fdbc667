"""Code that the transformer models share. All modules but `queue` need the 'neural' extra."""
