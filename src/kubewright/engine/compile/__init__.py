"""Compiles a statement against one cluster's kinds and schemas. Reads no object."""
