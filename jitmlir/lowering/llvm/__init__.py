"""The loops stage, to LLVM IR."""
