"""The op tables. `OPS` lists every op; the sets below say which dialects each stage may hold."""

from jitmlir.dialects import arith, complex_parts, elementwise, structure
from jitmlir.ir.verifier import OpKind

OPS: dict[str, OpKind] = {**structure.OPS, **arith.OPS, **elementwise.OPS, **complex_parts.OPS}

_ALWAYS = frozenset({"func", "scf", "affine", "memref", "arith", "blas", "native"})
TENSORS = _ALWAYS | {"np", "tensor", "complex"}
LINALG = _ALWAYS | {"np", "linalg"}
VECTORS = _ALWAYS | {"np", "vector"}
LOOPS = _ALWAYS | {"vector"}
