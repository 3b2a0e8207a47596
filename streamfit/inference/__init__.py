"""Model comparison and confidence intervals."""

__all__: list[str] = []
