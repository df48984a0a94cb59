"""From the best cut on a sample to a rule for new rows, and what it will get there."""
