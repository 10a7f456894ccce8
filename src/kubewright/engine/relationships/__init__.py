"""The edges of the graph: how objects of two kinds can be related."""
