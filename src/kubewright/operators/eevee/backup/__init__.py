"""Backups of a module's volume in an S3 bucket, and the programs that make and restore them."""
