"""Loops to LLVM IR: control flow, vectors and math functions."""
