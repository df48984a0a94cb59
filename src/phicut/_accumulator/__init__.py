"""`Accumulator`: counting batch by batch, in bounded memory."""
