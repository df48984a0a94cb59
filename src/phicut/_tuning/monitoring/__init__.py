"""Judging a deployed rule from scores that have no labels."""
