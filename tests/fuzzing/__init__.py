"""The differential fuzzer. `tests/test_fuzz.py` runs it briefly, and `tools/fuzz.py` at length."""
