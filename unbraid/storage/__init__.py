"""Messages and their links in SQL."""
