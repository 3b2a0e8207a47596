"""What metrics ask of the rows: each statistic checks a block and feeds it to a state."""
