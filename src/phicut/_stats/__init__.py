"""Statistics that every feature shares: the study design, its resampler, and intervals."""
