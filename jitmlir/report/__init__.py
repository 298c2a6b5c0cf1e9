"""What users can learn about a compilation."""
