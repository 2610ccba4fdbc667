"""Answers people's queries about threads, for the bot, the terminal and the HTTP API."""
