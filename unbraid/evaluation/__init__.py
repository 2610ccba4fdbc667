"""Scoring a model against labelled chat: decoding it, the metrics, reports and the corpora."""
