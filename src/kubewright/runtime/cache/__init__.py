"""Watch caches, which also know whom a change concerns."""
