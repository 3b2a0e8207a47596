"""`streamfit metrics`."""

import dataclasses
import inspect

import streamfit as sf
from streamfit.cli.specs import settings_of


def metrics() -> None:
    """List the metrics, each with its settings and their defaults."""
    classes = sf.metric_classes()
    width = max(map(len, classes))
    for key, metric in classes.items():
        summary = (inspect.getdoc(metric) or "").partition("\n")[0]
        print(f"{key:{width}}  {summary}")
        settings = [
            name if default is dataclasses.MISSING else f"{name}={default}"
            for name, default in settings_of(metric).items()
        ]
        if settings:
            print(f"{'':{width}}    {', '.join(settings)}")
