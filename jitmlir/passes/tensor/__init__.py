"""Passes on whole-array values."""
