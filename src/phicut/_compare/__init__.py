"""Rival scores on the same rows."""
