"""People, groups, OAuth2 clients and service accounts."""
