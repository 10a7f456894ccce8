"""Runs a compiled statement: reads, decides, and writes."""
