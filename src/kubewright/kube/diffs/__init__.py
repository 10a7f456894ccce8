"""Showing people what differs between two states of an object."""
