"""Model comparison and confidence intervals."""

from streamfit.inference.compare import Compare

__all__ = ["Compare"]
