"""Reading and checking rows, from arrays, frames, files and clusters."""
