"""Finds files in folders and zips, unpacks them, and groups them by channel."""
