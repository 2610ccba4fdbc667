"""The settings tables that several packages share. Values come from TOML and the environment."""
