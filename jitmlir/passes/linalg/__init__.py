"""Passes that form loop nests, and schedule them for cache and threads."""
