"""The smooth curve from score to risk."""
