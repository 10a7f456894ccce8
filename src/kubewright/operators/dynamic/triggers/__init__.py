"""When each of a rule's queries is due."""
