"""Kubernetes automation with graph queries."""
