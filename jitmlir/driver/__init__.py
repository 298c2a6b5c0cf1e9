"""One call's way through the compiler: trace, passes, machine code, and the program that launches it."""
