"""NumPy code as people write it, a module to a group, tuned for no compiler."""
