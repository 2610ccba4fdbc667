"""Slack, over Socket Mode. A channel goes by its id, and a message by its `ts`."""
