"""Objects in memory, read and written as a cluster's are, so that a case needs no server."""
