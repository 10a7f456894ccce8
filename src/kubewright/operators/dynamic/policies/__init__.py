"""What a policy means: its verdict on an object, the same in a scan, at admission and in audit."""
