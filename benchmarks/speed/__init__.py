"""Measures replay and the daemon: rates, the time to a stored link, and memory. Linux only.

    python -m benchmarks.speed ubuntu-irc/train

Rates differ from machine to machine, so the figures to compare are the ratios within one run.
The broker and the database run on the same machine, and take their share of its cores.
"""
