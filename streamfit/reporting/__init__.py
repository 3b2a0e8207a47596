"""Results for people: tables, plots and the HTML report."""

from streamfit.reporting.page import report
from streamfit.reporting.plots import plot

__all__ = ["plot", "report"]
