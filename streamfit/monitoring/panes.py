"""Counted rows, as a saved state for each pane of time and a short queue of rows not yet in it.

So a late label rewrites no state until enough have come to repay that, and a read of one window
loads only its own panes.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamfit.core.accumulator import Accumulator
from streamfit.core.saving import from_bytes
from streamfit.monitoring.database import Connection
from streamfit.monitoring.events import TIME, Event, columns_of, count
from streamfit.monitoring.nesting import parts
from streamfit.slicing.windows import TimeWindow
from streamfit.states.panes import FOREVER

_FEWEST_FOLDED = 4096
_STATE_BYTES_A_ROW = 32  # a large state is rewritten less often


class Stored(NamedTuple):
    """Some panes as read in a transaction, to be added up after it."""

    states: list[tuple[bytes]]
    queue: list[tuple[Any, ...]]

    def added_up(self, template: Accumulator) -> Accumulator:
        total = template.fresh()
        for (state,) in self.states:
            total.merge(from_bytes(state))
        if self.queue:
            times, y_pred, keys, weights, y_true = columns_of(self.queue, *range(5))
            count(total, y_true, y_pred, keys, weights, times)
        return total


class PaneStore:
    """Without a TimeWindow around all of the metrics, every row is in pane 0."""

    def __init__(self, template: Accumulator) -> None:
        self.template = template
        self.window = window = next(parts(template, TimeWindow, through_sets=False), None)
        self.width = window.window.length // window.step.length if window else 1
        self.kept = (
            -(-window.keep.length // window.step.length) if window and window.keep else FOREVER
        )

    def panes_of(self, times: Sequence[int]) -> Any:
        moments = np.array(times, np.int64).view("datetime64[us]")
        return self.window.step.periods(moments) if self.window else np.zeros(len(times), np.int64)

    def newest(self, connection: Connection, now: int) -> int | None:
        """The newest pane that has begun, so that a row dated tomorrow displaces nothing."""
        query = "SELECT max(pane) FROM panes WHERE pane <= ?"
        return connection.value(query, int(self.panes_of([now])[0]))

    def add(self, connection: Connection, events: list[Event], now: int, delay: int | None) -> int:
        """Count labelled rows, as of `now` or `delay` after their time. Returns the late ones."""
        newest, late = self.newest(connection, now), 0
        for pane, rows in self._by_pane(events).items():
            if newest is not None and pane <= newest - self.kept:
                late += len(rows)
            else:
                touched = now if delay is None else max(row[TIME] for row in rows) + delay
                self._add_to_pane(connection, pane, rows, touched)
        if (latest := self.newest(connection, now)) is not None and connection.value(
            "SELECT 1 FROM panes WHERE pane <= ?", latest - self.kept
        ):
            for table in ("panes", "states", "queue"):
                connection.execute(f"DELETE FROM {table} WHERE pane <= ?", [latest - self.kept])
        return late

    def _by_pane(self, events: list[Event]) -> dict[int, list[Event]]:
        panes = self.panes_of(*columns_of(events, TIME)).tolist()
        if len(set(panes)) == 1:
            return {panes[0]: events}
        by_pane = defaultdict(list)
        for pane, event in zip(panes, events, strict=True):
            by_pane[pane].append(event)
        return by_pane

    def _add_to_pane(self, connection: Connection, pane: int, rows: list[Event], now: int) -> None:
        known = connection.execute("SELECT rows, fold_at FROM panes WHERE pane = ?", [pane])
        before, fold_at = known.fetchone() or (0, _FEWEST_FOLDED)
        if (total := before + len(rows)) < fold_at:
            numbered = [(pane, place, *row[TIME:]) for place, row in enumerate(rows, before)]
            connection.insert("INSERT INTO queue VALUES {}", numbered)
        else:
            stored = self.read(connection, pane, pane)
            stored.queue.extend(row[TIME:] for row in rows)
            state = stored.added_up(self.template).to_bytes()
            connection.execute("REPLACE INTO states VALUES (?, ?)", [pane, state])
            connection.execute("DELETE FROM queue WHERE pane = ?", [pane])
            fold_at = total + max(_FEWEST_FOLDED, len(state) // _STATE_BYTES_A_ROW)
        connection.execute("REPLACE INTO panes VALUES (?, ?, ?, ?)", [pane, total, fold_at, now])

    def read(self, connection: Connection, first: int = -FOREVER, last: int = FOREVER) -> Stored:
        within = "WHERE pane BETWEEN ? AND ? ORDER BY pane"
        queued = f"SELECT time, y_pred, key, weight, y_true FROM queue {within}, place"
        return Stored(
            connection.execute(f"SELECT state FROM states {within}", [first, last]).fetchall(),
            connection.execute(queued, [first, last]).fetchall(),
        )
