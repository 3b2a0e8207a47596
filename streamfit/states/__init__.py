"""What accumulators remember. Only states do merge arithmetic."""
