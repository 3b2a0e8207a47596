"""The metrics: each names its statistics and a formula over them."""

__all__: list[str] = []
