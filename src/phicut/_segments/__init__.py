"""A threshold for each segment."""
