"""How every command turns down what it was given."""


class Mistake(Exception):
    """In the command line, or in what it names. It is reported in one line, with the status 2."""
