"""The Kanidm kind: the servers themselves."""
