"""Highlighting and completion, for text that is still being typed."""
