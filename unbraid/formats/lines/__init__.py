"""Reads the logs whose lines are a timestamp and a body."""
