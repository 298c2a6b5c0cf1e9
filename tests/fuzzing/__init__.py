"""The differential fuzzer. `tests/fuzzing/test_fuzz.py` runs it briefly, and `tools/fuzz.py` at length."""
