"""What NumPy's core functions do while tracing. Each module registers a family of them."""
