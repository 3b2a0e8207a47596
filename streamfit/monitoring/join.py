"""Joins predictions and labels by id, inside one transaction."""

import dataclasses
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from streamfit.errors import InvalidRowError
from streamfit.monitoring.checks import Checker
from streamfit.monitoring.database import Connection
from streamfit.monitoring.events import (
    ID,
    KEY,
    TIME,
    WEIGHT,
    Y_PRED,
    Y_TRUE,
    Event,
    columns_of,
    restored,
    wall_clock,
)
from streamfit.monitoring.panes import PaneStore

SETTLED_AT_ONCE = 20_000  # so that no call holds the others up for long after an outage


@dataclasses.dataclass
class Status:
    """What became of the predictions and labels so far."""

    pending: int  # predictions that wait for a label
    matched: int  # predictions that got one
    expired: int  # predictions that got none within `wait`
    orphaned: int  # labels without a prediction
    early: int  # those of them that still wait for it
    duplicates: int  # retries
    late: int  # rows too old to count
    skipped: int  # invalid values left out

    @property
    def coverage(self) -> float:
        """The share of predictions that have a label."""
        predictions = self.pending + self.matched + self.expired
        return self.matched / predictions if predictions else float("nan")


@dataclasses.dataclass
class Progress(Status):
    """The table `progress`. Times are microseconds since 1970."""

    lag: int | None  # the least by which a prediction's time has been behind the wall clock
    newest: int | None  # the time of the newest prediction
    forgotten: int | None  # the time of the newest prediction whose id is no longer held
    examples: int

    @classmethod
    def read(cls, connection: Connection) -> "Progress":
        return cls(*connection.execute("SELECT * FROM progress").fetchone())

    def write(self, connection: Connection) -> None:
        connection.insert(_SAVE_PROGRESS, [list(vars(self).values())])

    def status(self) -> Status:
        return Status(*[getattr(self, field.name) for field in dataclasses.fields(Status)])

    def now(self) -> int:
        """The wall clock for a live stream. A replay's clock runs on from its newest prediction."""
        return wall_clock() - (self.lag or 0)


_SAVE_PROGRESS = f"UPDATE progress SET ({', '.join(Progress.__dataclass_fields__)}) = {{}}"


class Rules(NamedTuple):
    wait: int
    default_label: Any
    skips: bool
    checker: Checker
    panes: PaneStore


class Join:
    def __init__(self, connection: Connection, rules: Rules) -> None:
        self.connection, self.rules = connection, rules
        self.progress = Progress.read(connection)
        rules.checker.catch_up(connection, self.progress.examples)

    def finish(self) -> None:
        self.progress.examples = len(self.rules.checker.examples)
        self.progress.write(self.connection)

    def settle(self, most: int) -> None:
        """Forget the events whose wait is over, and count those that a default label held back."""
        progress, default = self.progress, self.rules.default_label
        due = "FROM events WHERE time <= ?"
        cutoff = progress.now() - self.rules.wait
        if self.connection.value(f"SELECT 1 {due}", cutoff) is None:
            return
        nth = self.connection.value(f"SELECT time {due} ORDER BY time LIMIT ?, 1", cutoff, most)
        cutoff = cutoff if nth is None else nth
        events, predictions, labels, newest = self.connection.execute(
            "SELECT count(*), count(y_pred), count(y_true), max(iif(y_pred IS NULL, NULL, time)) "
            + due,
            [cutoff],
        ).fetchone()
        progress.pending -= events - labels
        progress.expired += events - labels
        progress.early -= events - predictions
        if predictions:
            progress.forgotten = _greater(progress.forgotten, newest)
            if default is not None:
                query = f"SELECT id, time, y_pred, key, weight, coalesce(y_true, ?) {due}"
                rows = self.connection.execute(
                    f"{query} AND y_pred IS NOT NULL ORDER BY time", [default, cutoff]
                )
                self._count(rows.fetchall(), self.rules.wait)
        self.connection.execute(f"DELETE {due}", [cutoff])

    def add_predictions(self, rows: list[Event], errors: list[InvalidRowError]) -> None:
        progress, checker = self.progress, self.rules.checker
        places, rows = self._without(errors, range(len(rows)), rows)
        errors = checker.predictions(self.connection, *columns_of(rows, Y_PRED, KEY))
        places, rows = self._without(errors, places, rows)
        known, forgotten = self._known(rows), progress.forgotten
        new, joined, errors = [], [], []
        for place, row in enumerate(rows):
            earlier = known.get(row[ID])
            if earlier is not None and earlier[Y_PRED] is not None:
                if earlier[Y_PRED : WEIGHT + 1] == row[Y_PRED:]:
                    progress.duplicates += 1
                else:
                    errors.append(_reused(place, row[ID], "prediction, key or weight"))
            elif forgotten is not None and row[TIME] <= forgotten:
                progress.late += 1  # it may be a retry, of a row that has been counted
            else:
                known[row[ID]] = row
                if earlier is None:
                    new.append(row)
                else:
                    joined.append((*row, earlier[Y_TRUE]))
        self._without(errors, places, rows)
        if new or joined:
            newest = max(map(itemgetter(TIME), new + joined))
            progress.newest = _greater(progress.newest, newest)
            lag = max(wall_clock() - newest, 0)
            progress.lag = lag if progress.lag is None else min(lag, progress.lag)
        if joined:
            progress.early -= len(joined)
            progress.orphaned -= len(joined)
            # A label that turns out to be invalid must not block its prediction.
            bad = {error.row for error in self._check_pairs(joined)}
            progress.skipped += len(bad)
            new += [joined[i][:Y_TRUE] for i in bad]
            joined = [row for i, row in enumerate(joined) if i not in bad]
            self.connection.insert("REPLACE INTO events VALUES {}", joined)
            self._match(joined)
        self.connection.insert("REPLACE INTO events (id, time, y_pred, key, weight) VALUES {}", new)
        progress.pending += len(new)

    def add_labels(self, rows: list[tuple[Any, Any]]) -> None:
        progress, known = self.progress, self._known(rows)
        errors, places, now = [], range(len(rows)), progress.now()
        joined, joined_places, early, early_places = [], [], [], []
        for place, (id_, label) in enumerate(rows):
            earlier = known.get(id_)
            if earlier is None:
                known[id_] = (id_, now, None, None, None, label)
                early.append((id_, now, label))
                early_places.append(place)
            elif earlier[Y_TRUE] is None:
                known[id_] = row = (*earlier[:Y_TRUE], label)
                joined.append(row)
                joined_places.append(place)
            elif earlier[Y_TRUE] == label:
                progress.duplicates += 1
            else:
                errors.append(_reused(place, id_, f"label, {restored(earlier[Y_TRUE])!r:.80}"))
        if joined:
            _, joined = self._without(self._check_pairs(joined), joined_places, joined)
        if early:
            invalid = self.rules.checker.labels(self.connection, [row[-1] for row in early])
            _, early = self._without(invalid, early_places, early)
        self._without(errors, places, rows)
        self.connection.insert("INSERT INTO events (id, time, y_true) VALUES {}", early)
        progress.early += len(early)
        progress.orphaned += len(early)
        self.connection.insert(
            "INSERT INTO events (id, time, y_true) VALUES {} "
            "ON CONFLICT (time, id) DO UPDATE SET y_true = excluded.y_true",
            list(map(itemgetter(ID, TIME, Y_TRUE), joined)),
        )
        progress.pending -= len(joined)
        self._match(joined)

    def _known(self, rows: Sequence[Event]) -> dict[Any, Event]:
        found = self.connection.among("SELECT * FROM events WHERE id IN", [row[ID] for row in rows])
        return {row[ID]: row for row in found}

    def _check_pairs(self, rows: list[Event]) -> list[InvalidRowError]:
        return self.rules.checker.pairs(self.connection, *columns_of(rows, Y_TRUE, Y_PRED, KEY))

    def _without(
        self, errors: list[InvalidRowError], places: Sequence[int], rows: list[Any]
    ) -> tuple[Sequence[int], list[Any]]:
        """Skip the invalid rows, or refuse the call. `places` are the rows' numbers in it."""
        if not errors:
            return places, rows
        for error in sorted(errors, key=lambda error: error.row):
            if not (self.rules.skips and error.skippable):
                place = places[error.row]
                raise InvalidRowError(error.argument, place, error.reason, error.skippable)
        bad = {error.row for error in errors}
        self.progress.skipped += len(bad)
        kept = [i for i in range(len(rows)) if i not in bad]
        return [places[i] for i in kept], [rows[i] for i in kept]

    def _match(self, rows: list[Event]) -> None:
        self.progress.matched += len(rows)
        if rows and self.rules.default_label is None:
            self._count(rows, None)

    def _count(self, rows: list[Event], delay: int | None) -> None:
        self.progress.late += self.rules.panes.add(
            self.connection, rows, self.progress.now(), delay
        )


def _greater(time: int | None, other: int) -> int:
    return other if time is None else max(time, other)


def _reused(row: int, id_: Any, what: str) -> InvalidRowError:
    return InvalidRowError("id", row, f"{id_!r:.80} was logged with another {what}", skippable=True)
