"""The kinds of file that are read."""
