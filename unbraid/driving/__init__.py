"""Running the core over many channels, with quick scorers and with slow ones."""
