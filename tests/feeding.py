"""Rows, and the many ways in which they can reach an accumulator."""

import itertools

import numpy as np


class Rows(dict):
    """The arguments of `update` as arrays. An argument with named columns is `Rows` itself."""

    @property
    def count(self):
        return len(self["y_true"])

    @property
    def weights(self):
        return self.get("sample_weight", np.ones(self.count))

    def mapped(self, change, kind):
        return kind(
            (name, column.mapped(change, kind) if isinstance(column, Rows) else change(column))
            for name, column in self.items()
        )

    def take(self, picked):
        return self.mapped(lambda column: column[picked], Rows)

    def adding(self, **columns):
        return Rows(self | columns)

    def without(self, argument):
        return Rows((name, column) for name, column in self.items() if name != argument)


def as_arrays(accumulator, rows):
    accumulator.update(**rows)


def as_lists(accumulator, rows):
    accumulator.update(**rows.mapped(np.ndarray.tolist, dict))


def as_python_rows(accumulator, rows):
    _one_at_a_time(accumulator, rows, lambda column, i: column[i : i + 1].tolist()[0])


def as_numpy_rows(accumulator, rows):
    _one_at_a_time(accumulator, rows, lambda column, i: column[i])


def _one_at_a_time(accumulator, rows, cell):
    for i in range(rows.count):
        if rows["y_true"].ndim > 1:  # a bare row of several outputs would read as a batch
            accumulator.update(**rows.take([i]))
        else:
            accumulator.update(**rows.mapped(lambda column, i=i: cell(column, i), dict))


FEEDERS = as_arrays, as_lists, as_python_rows, as_numpy_rows


def pieces(rows, rng, most=4):
    """Consecutive pieces, some of which may be empty."""
    cuts = np.sort(rng.integers(0, rows.count + 1, rng.integers(most)))
    return [rows.take(slice(*ends)) for ends in itertools.pairwise([0, *cuts, rows.count])]


def fed(template, rows, rng):
    """A fresh accumulator that has met the rows in a mixture of batches and single rows."""
    accumulator = template.fresh()
    for piece in pieces(rows, rng, most=3):
        rng.choice(FEEDERS)(accumulator, piece)
    return accumulator


def merged_in_a_tree(partials, rng):
    """Merges random neighbours, so that the order of the rows is kept."""
    partials = list(partials)
    while len(partials) > 1:
        i = rng.integers(len(partials) - 1)
        partials[i].merge(partials.pop(i + 1))
    return partials[0]


def scattered(template, rows, rng):
    """The rows split among workers and merged again; shuffled, unless their order matters."""
    if not template.order_matters:
        rows = rows.take(rng.permutation(rows.count))
    return merged_in_a_tree([fed(template, piece, rng) for piece in pieces(rows, rng)], rng)
