"""S3, for the operators that keep backups there: the client, and what their Jobs share."""
