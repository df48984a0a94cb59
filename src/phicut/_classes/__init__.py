"""Several classes, or several labels."""
