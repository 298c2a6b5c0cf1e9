"""`jitmlir run`: counts a program's work, and hands its busy functions and loops to the compiler."""
