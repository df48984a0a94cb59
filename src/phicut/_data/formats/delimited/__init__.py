"""CSV and its kin: the table and its spec, and the dialect of a file."""
