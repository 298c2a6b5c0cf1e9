"""Python and NumPy to the tensor dialect, by interpreting the AST of the function."""
