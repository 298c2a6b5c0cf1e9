"""What each op means. Importing a module declares its ops; each stage says which it may hold."""

from jitmlir.dialects import func, linalg, memref, native, py, random, scalars, scf, tensor, vector  # noqa: F401
from jitmlir.ir.verifier import Stage

_ALWAYS = frozenset({"func", "scf", "affine", "memref", "arith", "blas", "native", "py", "random"})
TRACED = Stage("traced", _ALWAYS | {"np", "tensor", "complex", "linalg"}, ("memref.assume_apart",))
TENSORS = Stage("tensor", TRACED.dialects, (*TRACED.lacks, "tensor.compress", "tensor.matmul", "complex."))
LINALG = Stage("linalg", _ALWAYS | {"np", "linalg"}, TRACED.lacks)
VECTORS = Stage("vector", _ALWAYS | {"np", "vector"}, TRACED.lacks)
LOOPS = Stage("loops", _ALWAYS | {"vector"}, TRACED.lacks)
PLACED = LOOPS._replace(name="placed", has_places=True)
