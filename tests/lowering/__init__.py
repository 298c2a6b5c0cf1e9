"""LLVM IR, math functions and MLIR."""
