"""Files and tables, read as batches and folded into an accumulator."""
