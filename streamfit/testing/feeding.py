"""Rows, and the many ways in which they can reach an accumulator."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from streamfit.core.accumulator import Accumulator

A = TypeVar("A", bound=Accumulator)


class Rows(dict[str, Any]):
    """The arguments of `update` as arrays. An argument with named columns is `Rows` itself."""

    @property
    def count(self) -> int:
        return len(self["y_true"])

    @property
    def weights(self) -> Any:
        return self.get("sample_weight", np.ones(self.count))

    def mapped(self, change: Callable[[Any], Any], kind: Any) -> Any:
        return kind(
            (name, column.mapped(change, kind) if hasattr(column, "mapped") else change(column))
            for name, column in self.items()
        )

    def take(self, picked: Any) -> "Rows":
        return self.mapped(lambda column: column[picked], Rows)

    def adding(self, **columns: Any) -> "Rows":
        return Rows(self | columns)

    def without(self, argument: str) -> "Rows":
        return Rows((name, column) for name, column in self.items() if name != argument)


WEIGHTINGS: dict[str, Callable[[Generator, Rows], Rows]] = {
    "none": lambda rng, rows: rows,
    "whole": lambda rng, rows: rows.adding(sample_weight=rng.integers(0, 4, rows.count)),
    "fractional": lambda rng, rows: rows.adding(
        sample_weight=rng.lognormal(size=rows.count) * (rng.random(rows.count) > 0.1)
    ),
}


def as_arrays(accumulator: Accumulator, rows: Rows) -> None:
    accumulator.update(**rows)


def as_lists(accumulator: Accumulator, rows: Rows) -> None:
    accumulator.update(**rows.mapped(np.ndarray.tolist, dict))


def as_python_rows(accumulator: Accumulator, rows: Rows) -> None:
    _one_at_a_time(accumulator, rows, lambda column: column.tolist()[0])


def as_numpy_rows(accumulator: Accumulator, rows: Rows) -> None:
    _one_at_a_time(accumulator, rows, lambda column: column[0])


def _one_at_a_time(accumulator: Accumulator, rows: Rows, cell: Callable[[Any], Any]) -> None:
    several = rows["y_true"].ndim > 1  # a bare row of several outputs would read as a batch
    for i in range(rows.count):
        row = rows.take([i])
        accumulator.update(**(row if several else row.mapped(cell, dict)))


FEEDERS: Any = as_arrays, as_lists, as_python_rows, as_numpy_rows


def pieces(rows: Rows, rng: Generator, most: int = 4) -> list[Rows]:
    """Consecutive pieces, some of which may be empty."""
    cuts = np.sort(rng.integers(0, rows.count + 1, rng.integers(most)))
    return [rows.take(slice(*ends)) for ends in itertools.pairwise([0, *cuts, rows.count])]


def fed(template: A, rows: Rows, rng: Generator) -> A:
    """A fresh accumulator that has met the rows in a mixture of batches and single rows."""
    accumulator = template.fresh()
    for piece in pieces(rows, rng, most=3):
        rng.choice(FEEDERS)(accumulator, piece)
    return accumulator


def merged_in_a_tree(partials: Iterable[A], rng: Generator) -> A:
    """Merges random neighbours, so that the order of the rows is kept."""
    left = list(partials)
    while len(left) > 1:
        i = rng.integers(len(left) - 1)
        left[i].merge(left.pop(i + 1))
    return left[0]


def scattered(template: A, rows: Rows, rng: Generator) -> A:
    """The rows split among workers and merged again; shuffled, unless their order matters."""
    if not template.order_matters:
        rows = rows.take(rng.permutation(rows.count))
    return merged_in_a_tree([fed(template, piece, rng) for piece in pieces(rows, rng)], rng)
