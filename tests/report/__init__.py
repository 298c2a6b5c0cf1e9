"""`explain` and `benchmark`."""
