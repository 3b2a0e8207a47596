"""The metrics: each names its statistics and a formula over them."""
