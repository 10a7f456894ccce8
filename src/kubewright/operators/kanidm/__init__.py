"""The Kanidm operator, a replacement for Kaniop."""
