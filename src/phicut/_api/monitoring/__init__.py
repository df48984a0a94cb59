"""From the reference and the new rows to the result of `monitor`."""
