"""What runs a pass over the rows: a stream of batches, Dask or Spark."""
