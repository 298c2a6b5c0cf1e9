"""Versions, regions and `jitmlir run`."""
