"""Python and NumPy, as the tracer knows them."""
