"""YAML as Kubernetes reads and writes it, and the limits on any document."""
