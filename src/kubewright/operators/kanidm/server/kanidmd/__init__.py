"""The server program: its configuration, releases and database, and running its commands."""
