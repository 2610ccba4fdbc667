"""Writes the conversations of some channels as a static site. `build.py` is the entry point.

The registry of outputs imports this package, so this file imports nothing.
"""
