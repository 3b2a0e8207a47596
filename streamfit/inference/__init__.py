"""Model comparison and confidence intervals."""

from streamfit.inference.compare import Compare
from streamfit.inference.estimates import Difference, Interval
from streamfit.inference.intervals import Intervals

__all__ = ["Compare", "Difference", "Interval", "Intervals"]
