"""A logistic model of two classes as an equation: its terms, its odds ratios and its SQL."""
