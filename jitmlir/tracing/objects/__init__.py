"""Python objects in machine code: users' instances, real containers, and calls into the interpreter."""
