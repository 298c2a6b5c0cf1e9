"""Turns a trace and its machine code into a program for the dispatcher."""
