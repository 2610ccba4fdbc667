"""What tells the core how likely a link is."""
