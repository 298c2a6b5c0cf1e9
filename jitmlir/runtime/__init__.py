"""What runs a compiled function: linking, dispatch, threads and calls into NumPy."""
