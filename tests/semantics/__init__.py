"""What the decorator promises, as scenarios that must end the same with it and without it."""
