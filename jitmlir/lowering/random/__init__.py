"""Random draws, as LLVM IR: bit generators, and the distributions that shape their words."""
