"""Runs statements: relationships, planning, matching, changes and result shapes."""
