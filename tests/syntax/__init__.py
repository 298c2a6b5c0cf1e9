"""Finding and recovering source."""
