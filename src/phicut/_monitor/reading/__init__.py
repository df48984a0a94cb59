"""Counting the reference and the new rows, period by period."""
