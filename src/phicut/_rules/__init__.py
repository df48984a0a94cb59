"""Decision rules: applying them, storing them, and writing them as SQL."""
