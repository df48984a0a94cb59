"""Decisions by what each outcome costs."""
