"""Dask and Spark frames: each partition is folded where it lies, and states merge in a tree."""
