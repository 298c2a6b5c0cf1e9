"""The intermediate representation, and the tools that build, check, print and rewrite it."""
