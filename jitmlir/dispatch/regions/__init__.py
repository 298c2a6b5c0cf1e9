"""Partial fallback: a function that cannot be compiled whole runs as Python, with compiled regions in it."""
