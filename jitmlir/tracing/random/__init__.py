"""Random generators: what kind each is, and the ops that draw. Their methods are in `library/`."""
