"""A typed client for Kanidm's REST API."""
