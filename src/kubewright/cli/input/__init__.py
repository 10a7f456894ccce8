"""Reading what a command is given: a cluster, files, parameters and relationships."""
