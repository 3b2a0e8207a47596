"""Loads accumulators. Nothing in a file is unpickled or imported."""

import os
from collections.abc import Sequence
from pathlib import Path

from streamfit.core.accumulator import Accumulator, map_nested, registry
from streamfit.core.container import Recipe, check_start, pack, unpack, write_atomically
from streamfit.errors import FormatError, InputTypeError
from streamfit.states.state import ClashError, require

# What reading untrusted content may raise, once it has passed the checksum.
_BAD_CONTENT = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def built(recipe: Recipe) -> Accumulator:
    if recipe.kind not in registry:
        raise FormatError(
            f"the saved state uses the metric {recipe.kind!r:.80}, which is not registered; "
            "import the module that defines it, or upgrade streamfit"
        )
    return registry[recipe.kind](**map_nested(recipe.settings, Recipe, built))


def _read(data: bytes) -> tuple[Accumulator, list[str]]:
    try:
        dump = unpack(data)
        accumulator, parts = built(dump["recipe"]), dump.get("parts", [])
        require(type(parts) is list and set(map(type, parts)) <= {str}, "the list of parts")
        accumulator.restore(dump)
    except FormatError:
        raise
    except (ClashError, *_BAD_CONTENT) as error:
        raise FormatError(f"the saved state is damaged: {error!r:.200}") from error
    return accumulator, parts


def from_bytes(data: bytes) -> Accumulator:
    """The accumulator whose `to_bytes()` gave `data`."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputTypeError(
            f"from_bytes takes bytes, not a {type(data).__name__}; load takes a path"
        )
    return _read(data)[0]


def load(path: str | os.PathLike[str]) -> Accumulator:
    """The accumulator whose `save` wrote the file."""
    return load_with_parts(path)[0]


def load_with_parts(path: str | os.PathLike[str]) -> tuple[Accumulator, list[str]]:
    try:
        with Path(path).open("rb") as file:
            start = file.read(64)
            check_start(start)  # before reading what may be a huge file of another kind
            return _read(start + file.read())
    except FormatError as error:
        raise FormatError(f"{os.fspath(path)}: {error}") from error.__cause__


def save(accumulator: Accumulator, path: str | os.PathLike[str], parts: Sequence[str]) -> None:
    """Save with the ids of the inputs counted, so that a merge can refuse one given twice."""
    write_atomically(path, pack(accumulator.dump() | {"parts": list(parts)}))
