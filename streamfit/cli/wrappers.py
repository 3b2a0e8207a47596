"""The comparison, groups and window that the flags put around the metrics."""

from typing import NamedTuple

import streamfit as sf
from streamfit.errors import SettingError


class Window(NamedTuple):
    """The flags that say which rows count."""

    time: str | None
    window: str | None
    step: str | None
    keep: str | None
    rolling: int | None
    half_life: str | None
    max_ahead: str | None

    def check(self) -> None:
        given = {name for name, value in self._asdict().items() if value is not None}
        if len(given & {"window", "rolling", "half_life"}) > 1:
            raise SettingError("give only one of --window, --rolling and --half-life")
        timed = ["window", "half_life"]
        needs = {"step": ["window"], "keep": ["window"], "time": timed, "max_ahead": timed}
        for name, partners in (needs | {name: ["time"] for name in timed}).items():
            if name in given and given.isdisjoint(partners):
                raise SettingError(f"{_flag(name)} needs {' or '.join(map(_flag, partners))}")

    def around(self, metric: sf.Accumulator) -> sf.Accumulator:
        self.check()
        ahead = None if self.max_ahead == "none" else self.max_ahead or "1d"
        if self.window is not None:
            return sf.TimeWindow(metric, self.window, self.step, self.keep, max_ahead=ahead)
        if self.half_life is not None:
            return sf.Decayed(metric, self.half_life, max_ahead=ahead)
        return metric if self.rolling is None else sf.Rolling(metric, self.rolling)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_inference(
    metric: sf.Accumulator, models: list[str], baseline: str | None, intervals: bool, unit: bool
) -> sf.Accumulator:
    if twice := next((model for model in models if models.count(model) > 1), None):
        raise SettingError(f"--pred {twice} is given twice; each names a model")
    if len(models) > 1:
        if baseline not in (None, *models):
            raise SettingError(f"--baseline must be one of the --pred: {', '.join(models)}")
        # Named, so that shards agree on it however each one orders its models.
        return sf.Compare(metric, baseline or models[0])
    if baseline is not None:
        raise SettingError("--baseline needs models to compare; repeat --pred")
    if unit and not intervals:
        raise SettingError("--unit needs --interval, or a second --pred")
    return sf.Intervals(metric) if intervals else metric
