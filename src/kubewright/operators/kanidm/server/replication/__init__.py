"""Several servers for one domain: their certificates, their peers, and which get requests."""
