"""Each pass on its IR, and the IR's own machinery."""
