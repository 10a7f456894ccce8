"""Parsing YAML and JSON as kubectl does, within limits."""
