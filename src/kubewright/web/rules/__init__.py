"""Rules in the console: their status, their plans, and drafts of new ones."""
