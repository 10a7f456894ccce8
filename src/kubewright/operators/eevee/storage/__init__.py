"""Modules' volumes, and the s3store, backupschedule and backuprestore reconcilers."""
