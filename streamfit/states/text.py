"""Codes for a column of text, without making a Python string of each row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamfit.states.dense import grown
from streamfit.states.index import Index
from streamfit.states.kernels import (
    AHEAD,
    NO_INTS,
    Ints,
    IntsOut,
    IntTable,
    IntTableOut,
    Kernel,
    prefetch,
)

_MIX = np.uint64(0xD6E8FEB86659FD93)


class Text(NamedTuple):
    """Each row's text packed into words: rows with equal words, in one `layout`, are equal."""

    layout: str
    words: IntTable
    fetch: Callable[[Ints], list[Any]]  # the strings of some rows, with None for null

    def take(self, rows: Any) -> "Text":
        places = np.arange(len(self.words))[rows]
        return Text(self.layout, self.words[places], lambda some: self.fetch(places[some]))


@Kernel
def _hash(words: IntTable, hashes: IntsOut) -> None:
    for i in range(len(words)):
        mixed = np.uint64(0)
        for j in range(words.shape[1]):
            mixed = (mixed ^ (mixed >> np.uint64(32)) ^ np.uint64(words[i, j])) * _MIX
        hashes[i] = mixed


@Kernel
def _match(words: IntTable, numbers: Ints, known: IntTableOut, size: int, firsts: IntsOut) -> bool:
    """Keeps the words and first row of each new number. False if a number has other words."""
    new, differences = 0, 0
    address, row_bytes = known.ctypes.data, np.uint64(8 * words.shape[1])
    for i in range(len(words)):
        prefetch(
            address + row_bytes * np.uint64(numbers[np.uint64(min(i + AHEAD, len(words) - 1))])
        )
        number = np.uint64(numbers[i])
        if numbers[i] == size + new:
            for j in range(words.shape[1]):
                known[number, j] = words[i, j]
            firsts[new] = i
            new += 1
        for j in range(words.shape[1]):
            differences |= known[number, j] ^ words[i, j]
    return differences == 0


class TextCodes:
    """Remembers the code of each text of one layout and width."""

    def __init__(self, width: int) -> None:
        self._hashes, self._words, self._codes = Index(), np.empty((0, width), np.int64), NO_INTS
        self._same = True  # whether each text's code is its number here

    def of(self, text: Text, encode: Callable[[list[Any]], Ints]) -> Ints:
        """Each row's code; `encode` gives those of texts that are new here."""
        hashes, size = np.empty(len(text.words), np.int64), self._hashes.size
        _hash(text.words, hashes)
        numbers = self._hashes.number(hashes)
        firsts = np.empty(self._hashes.size - size, np.int64)
        if self._hashes.size > len(self._words):
            self._words = grown(self._words.view(np.float64), self._hashes.size).view(np.int64)
        matched = _match(text.words, numbers, self._words, size, firsts)
        if len(firsts):
            self._codes = np.append(self._codes, encode(text.fetch(firsts)))
            self._same = np.array_equal(self._codes, np.arange(len(self._codes)))
        if not matched:  # two texts share a hash
            return encode(text.fetch(np.arange(len(numbers))))
        return numbers if self._same else self._codes.take(numbers)
