"""Scores a model against labelled chat, with metrics and reports, and downloads the corpora."""
