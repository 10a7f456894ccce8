"""Writing results, diffs and messages."""
