"""The functions that a query can call."""
