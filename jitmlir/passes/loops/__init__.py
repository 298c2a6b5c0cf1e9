"""Passes that turn scheduled nests into vector loops over placed buffers."""
