"""Measures replay and the daemon: rates, the time to a stored link, and memory. Linux only.

    python -m benchmarks.speed ubuntu-irc/train

Rates differ from machine to machine, so the figures to compare are the ratios within one run.
The broker and the database run on the same machine, and take their share of its cores.

The parts are:
  replay               the baseline, and replay on one core
  sqlite, postgresql   one daemon on that database, which reads from Kafka
  two                  two such daemons on PostgreSQL
  output               one on PostgreSQL, which also writes an output topic
  rates                all of the above
  latency              the time to a stored link; or latency-sqlite, or latency-postgresql
  memory               a daemon's memory over millions of messages
"""
