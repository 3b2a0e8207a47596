"""A snapshot's statistics, read once each, in its own slots or in merged ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamfit.core.statistic import Count, Statistic, V
from streamfit.states.kernels import Ints
from streamfit.states.state import Bundle, S


class Reading:
    """The statistics of a snapshot, each read once."""

    def __init__(self, state: Bundle, size: int) -> None:
        self.state, self.size = state, size
        self._values: dict[str, Any] = {}
        # Within a group or window: the reading around it, and the slot there of each slot here.
        self.outer: tuple[Reading, Ints] | None = None
        # For slots merged to be read: the reading they came from, and where each one went.
        self.source: tuple[Reading, Ints] | None = None
        self.further_maps: Sequence[Ints] = ()

    def __getitem__(self, statistic: Statistic[Any, V]) -> V:
        if isinstance(statistic, Count):
            return statistic.read(self.state_of(statistic), self.size)  # type: ignore[return-value]
        if statistic.key not in self._values:
            self._values[statistic.key] = statistic.read(self.state_of(statistic), self.size)
        return self._values[statistic.key]

    def state_of(self, statistic: Statistic[S, Any]) -> S:
        if statistic.key not in self.state.states:
            assert self.source is not None
            source, slot_map = self.source
            merged = statistic.new_state()
            for each in (slot_map, *self.further_maps):
                merged.merge(source.state_of(statistic), each, None)
            self.state.states[statistic.key] = merged
        return self.state.states[statistic.key]

    def merged(self, slot_maps: Sequence[Ints], size: int) -> "Reading":
        """Slot i merged into slot `map[i]` of each map, for only the statistics that are read."""
        reading = Reading(Bundle({}), size)
        reading.source, reading.further_maps = (self, slot_maps[0]), slot_maps[1:]
        if self.outer is not None:
            outer, outer_slots = self.outer
            slots, kept = np.zeros(size, np.int64), slot_maps[0] >= 0
            slots[slot_maps[0][kept]] = outer_slots[kept]
            reading.outer = outer, slots
        return reading

    def within(self, outer: "Reading", slots: Ints | None = None) -> "Reading":
        """Notes the reading around this one; by default the two have the same slots."""
        self.outer = outer, np.arange(self.size) if slots is None else slots
        return self
