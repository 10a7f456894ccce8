"""Builds the image, and gives the end-to-end tests a cluster that runs it."""
