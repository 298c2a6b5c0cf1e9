"""What NumPy's and Python's own functions do while tracing. Each module registers a family of them."""
