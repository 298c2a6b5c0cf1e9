"""Targets and verification."""
