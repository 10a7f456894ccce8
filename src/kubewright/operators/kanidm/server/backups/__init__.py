"""Backups in S3: copying a server's there, and fetching one for a restore."""
