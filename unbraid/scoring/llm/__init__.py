"""Assignment by an LLM: Takada and Mori, "Rethinking Dialogue Disentanglement for LLMs" (2026)."""
