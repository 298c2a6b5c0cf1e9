"""The floating-point flags."""

#: NumPy's own numbering of the floating-point flags.
DIVIDE, OVERFLOW, UNDERFLOW, INVALID = 1, 2, 4, 8

#: Flags of our own, raised in software, for the warnings that NumPy gives from Python.
EMPTY_MEAN, NO_FREEDOM = 16, 32

FLAG_BITS = 6
