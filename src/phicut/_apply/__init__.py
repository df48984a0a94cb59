"""Deciding a table's rows, and writing them out again."""
