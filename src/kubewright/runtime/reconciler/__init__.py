"""Reconcilers written in Python: declaring one, calling it, and applying its outcome."""
