"""The dispatcher, threads and the disk cache."""
