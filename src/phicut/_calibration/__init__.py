"""`calibrate`: a curve from a score to a probability."""
