"""What a rule remembers and holds: its ledger, its finalizers and what it owns."""
