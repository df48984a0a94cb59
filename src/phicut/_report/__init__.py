"""Showing results: as text, in a notebook, as a page."""
