"""Stores messages and their links in SQLite or PostgreSQL."""
