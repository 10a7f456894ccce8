"""The values in objects: JSON and its patches, quantities, durations, selectors and text."""
