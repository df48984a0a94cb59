"""Two cuts, with an undecided zone between them."""
