"""When each of a rule's queries is due. One module for each query field, named as the field is."""
