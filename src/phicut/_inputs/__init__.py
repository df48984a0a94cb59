"""Checking rows, wherever they come from, and handing them to the search."""
