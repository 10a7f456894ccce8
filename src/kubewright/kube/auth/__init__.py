"""Finding a cluster, and proving who we are to it."""
