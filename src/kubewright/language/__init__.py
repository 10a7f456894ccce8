"""From query text to a checked syntax tree, and what its expressions mean. No I/O."""
