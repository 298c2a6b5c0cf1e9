"""The decorator and the decorated function."""
