"""Finds a channel's questions and their answers. It knows no database, and imports no Numba.

Each result depends on a bounded number of nearby messages, so storage can keep the results up to
date by working out again only those that a change can reach.
"""
