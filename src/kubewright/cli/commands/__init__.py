"""One module for each command. Its work is in a second one where that loads heavy libraries."""
