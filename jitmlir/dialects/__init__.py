"""What each op means. Importing a module declares its ops; each set has the dialects of one stage."""

from jitmlir.dialects import func, linalg, memref, native, scalars, scf, tensor, vector  # noqa: F401

_ALWAYS = frozenset({"func", "scf", "affine", "memref", "arith", "blas", "native"})
TENSORS = _ALWAYS | {"np", "tensor", "complex"}
LINALG = _ALWAYS | {"np", "linalg"}
VECTORS = _ALWAYS | {"np", "vector"}
LOOPS = _ALWAYS | {"vector"}
