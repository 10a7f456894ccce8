"""What the rules of a cluster have to do with one object."""
