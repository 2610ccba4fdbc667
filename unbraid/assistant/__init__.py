"""The read-only tools that `unbraid mcp` gives an AI assistant."""
