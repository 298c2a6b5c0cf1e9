"""The interpreter of Python: statements, expressions, calls, operators, and its built-in types."""
