"""Kubernetes objects as typed Python classes, and the manifests that install a kind."""
