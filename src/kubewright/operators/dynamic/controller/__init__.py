"""Keeps one rule running, and reports on it."""
