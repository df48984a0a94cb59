"""One threshold on one score."""
