"""A reference interpreter for the tensor and linalg stages, and the search for a pass that went wrong."""
