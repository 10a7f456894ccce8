"""The JSON that the page draws: tables, diffs, graphs and each object's health."""
