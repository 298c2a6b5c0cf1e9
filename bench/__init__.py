"""The benchmark suite. Run `python -m bench --help` from the root of a checkout."""
