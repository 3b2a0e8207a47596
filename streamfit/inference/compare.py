"""Several models on the same rows."""

from typing import Any

import numpy as np

from streamfit.core.accumulator import UNSET, Accumulator, OnInvalid, as_list
from streamfit.core.composite import Wrapper
from streamfit.core.frames import Rows
from streamfit.core.statistic import Plan, Reading
from streamfit.errors import SettingError
from streamfit.inference.models import ByModel
from streamfit.states.kernels import NO_INTS
from streamfit.states.state import Bundle


class Compare(Wrapper):
    """`update` takes a dict or table of models as `y_pred`. A row counts for all or for none.

    `difference()` is each model minus the `baseline`, which is by default the first.

    >>> import streamfit as sf
    >>> sf.Compare(sf.MAE()).update([1, 2], {"a": [1, 4], "b": [2, 2]}).result()
    {'a': 1.0, 'b': 0.5}
    """

    def __init__(
        self, metric: Accumulator, baseline: str | None = None, *, on_invalid: OnInvalid = UNSET
    ) -> None:
        if self._hold(metric, on_invalid).roles["y_pred"] == "models":
            raise SettingError("a Compare cannot hold another; give it every model")
        if not isinstance(baseline, str | int | None) or baseline == "":
            raise SettingError(f"baseline must be a model's name, not {baseline!r:.80}")
        self.baseline = None if baseline is None else str(baseline)
        self._each = self.inner
        self._statistic = self._models = ByModel(Plan(self._each.statistics()), self.baseline)
        self._start()

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"baseline": self.baseline}

    @property
    def name(self) -> str:
        return f"{self.inner.name}_by_model"

    @property
    def models(self) -> list[str]:
        """The models' names, in the order in which they first came."""
        with self._ledger.lock:
            return list(self._ledger.state.states[self._models.key].states)

    def readings(self, reading: Reading) -> dict[str, Reading]:
        """What each model's metrics read, in the same slots as `reading`."""
        if reading.source:  # windows and histories must see where merged slots came from
            own = {
                name: each.merged([reading.source[1], *reading._further_maps], reading.size)
                for name, each in self.readings(reading.source[0]).items()
            }
        else:
            shared = {each.key: reading.state_of(each) for each in self.statistics()[1:]}
            own = {
                name: Reading(Bundle(state.states | shared), reading.size)
                for name, state in reading[self._models].states.items()
            }
        for each in own.values():
            each.outer = reading.outer
        return own

    def _by_model(self, reading: Reading, answer: Any) -> list[dict[str, Any]]:
        columns = {name: as_list(answer(own)) for name, own in self.readings(reading).items()}
        return [{name: v[slot] for name, v in columns.items()} for slot in range(reading.size)]

    def results_by_slot(self, reading: Reading) -> list[dict[str, Any]]:
        return self._by_model(reading, self._each.results_by_slot)

    def bounds_by_slot(self, reading: Reading) -> list[dict[str, Any]] | None:
        if self._each.bounds_by_slot(self._nothing()) is None:
            return None
        return self._by_model(reading, self._each.bounds_by_slot)

    def exact_bounds(self, reading: Reading) -> dict[str, Any]:
        return {name: self._each.exact_bounds(own) for name, own in self.readings(reading).items()}

    def notes_on(self, reading: Reading) -> dict[str, str]:
        return {
            f"{name}.{metric}": note
            for name, own in self.readings(reading).items()
            for metric, note in self._each.notes_on(own).items()
        }

    def _nothing(self) -> Reading:
        return Reading(self._models.plan.new_state(), 1)

    def table(self, reading: Reading) -> Rows:
        tables = {name: self._each.table(own) for name, own in self.readings(reading).items()}
        if not tables:
            empty = self._each.table(self._nothing())
            none = empty.only(np.zeros(len(empty.slots) or 1, bool))
            return Rows(NO_INTS, [("model", []), *none.keys], none.values)
        # Every model has the same rows, and so the same groups and windows in the same order.
        first, count = next(iter(tables.values())), len(tables)
        again = Rows(np.tile(np.arange(len(first.slots)), count), [], {})
        again = again.under(first.slots, dict(first.keys))
        names = [name for name in tables for _ in first.slots]
        values = {
            column: _joined([table.values[column] for table in tables.values()])
            for column in first.values
        }
        return Rows(again.slots, [("model", names), *again.keys], values)


def _joined(columns: list[Any]) -> Any:
    if isinstance(columns[0], list):
        return [value for column in columns for value in column]
    return np.concatenate(columns)
