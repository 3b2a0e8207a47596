"""The setting that every metric on a digest has."""

from streamfit.core.metric import Metric
from streamfit.states.digest import DEFAULT_MAX_BINS


class Sketched(Metric, abstract=True):
    """Exact up to `max_bins` distinct values, and always with `max_bins=None`."""

    max_bins: int | None = DEFAULT_MAX_BINS

    def check_settings(self) -> None:
        super().check_settings()
        fits = self.max_bins is None or 2 <= self.max_bins <= 2**40
        self.require(fits, "max_bins", "2 or more, or None")
