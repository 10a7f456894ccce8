"""The operators. None of them knows another."""
