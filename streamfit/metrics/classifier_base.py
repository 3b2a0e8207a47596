"""The settings that every metric of a classifier has."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from streamfit.core.keys import plain
from streamfit.core.metric import Metric
from streamfit.statistics.classes import Labels


class OfClassifier(Metric, abstract=True):
    """`labels` names the columns of a score matrix; one score a row is that of `pos_label`."""

    bigger_is_better = cast(Any, True)

    pos_label: int | str = 1
    labels: Sequence[Any] | None = None

    def check_settings(self) -> None:
        super().check_settings()
        object.__setattr__(self, "pos_label", plain(self.pos_label, "pos_label"))
        if self.labels is not None:
            labels = [plain(label, "labels") for label in self.labels]
            labels = [int(label) if type(label) is bool else label for label in labels]
            self.require(set(map(type, labels)) in ({int}, {str}), "labels", "all ints or all text")
            self.require(len(set(labels)) == len(labels), "labels", "distinct")
            object.__setattr__(self, "labels", tuple(labels))

    @property
    def columns(self) -> Labels:
        return None if self.labels is None else tuple(self.labels)

    @property
    def name(self) -> str:
        average = getattr(self, "average", "binary")
        return (
            self.kind if average in ("binary", "auto") else f"{self.kind}_{average or 'by_label'}"
        )


def dicts_by_slot(
    slots: Any, labels: Sequence[Any], values: Any, size: int
) -> list[dict[Any, Any]]:
    results: list[dict[Any, Any]] = [{} for _ in range(size)]
    values = values.tolist() if isinstance(values, np.ndarray) else values
    for slot, label, value in zip(slots.tolist(), labels, values, strict=True):
        results[slot][label] = value
    return results
