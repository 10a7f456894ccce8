"""Checks a statement's paths, conditions and written maps against the kinds' schemas."""
