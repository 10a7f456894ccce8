"""Admission webhooks: the reviews, the server that answers them, and its certificates."""
