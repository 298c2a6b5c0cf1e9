"""A JIT compiler for unmodified NumPy functions."""
