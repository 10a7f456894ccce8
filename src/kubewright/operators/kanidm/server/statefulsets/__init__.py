"""The servers' StatefulSets: what they should be, and changing them without losing data."""
