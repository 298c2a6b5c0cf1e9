"""What kind of Python this is."""

#: Whether it can run without a GIL. Its objects then have a longer header.
IS_FREE_THREADED = object.__basicsize__ == 32
