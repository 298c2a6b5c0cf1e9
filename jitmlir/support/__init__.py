"""Plumbing that knows nothing of the compiler."""
