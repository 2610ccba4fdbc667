"""`--review local`: a multilingual model, run without torch, that reads the chat around a link."""
