"""Requests to the API server: discovery, lists, watches and writes."""
