"""Accumulators that keep another apart by key or by time."""
