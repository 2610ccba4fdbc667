"""Threads as people see them. The bot and the terminal both get their answers from here."""
