"""The objects that a rule or a reconciler owns: marking, repairing and pruning them."""
