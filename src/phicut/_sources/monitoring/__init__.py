"""Reading the reference and the new rows of `monitor`, wherever they lie."""
