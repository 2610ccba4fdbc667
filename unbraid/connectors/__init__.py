"""Where messages come from. Each platform's quirks end here."""
