"""Warm starts: what came of a trace is kept on disk, and a later process takes it up without tracing."""
