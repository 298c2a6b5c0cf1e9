"""Python source: finding it, recovering it from bytecode, and building trees that stand for it."""
