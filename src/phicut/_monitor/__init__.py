"""A deployed rule on new rows."""
