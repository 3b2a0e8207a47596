"""Results for people: tables, plots and the HTML report."""

from streamfit.core.accumulator import html_writers
from streamfit.reporting.notebook import as_html
from streamfit.reporting.page import report
from streamfit.reporting.plots import plot

__all__ = ["plot", "report"]

html_writers.append(as_html)
