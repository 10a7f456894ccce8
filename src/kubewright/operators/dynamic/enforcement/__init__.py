"""Policies in a running cluster: which version is in force, admission, audit and reports."""
