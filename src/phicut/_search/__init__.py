"""The exact search, over summaries that merge."""
