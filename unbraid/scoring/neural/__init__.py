"""Scoring pairs of messages with a transformer. All but `queue` needs the 'neural' extra."""
