"""What a Python function says, in a form that comments, layout and Python's version leave alone."""

import dis
import functools
import hashlib
import numbers
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

_CONSTANTS = "LOAD_CONST", "LOAD_SMALL_INT", "RETURN_CONST"
_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"


@functools.lru_cache(256)
def words(code: CodeType) -> tuple[str, ...]:
    """The global names, `.attributes`, numbers and operators, in order of first use."""
    found: list[str] = []
    for step in dis.get_instructions(code):
        value = step.argval
        if isinstance(value, CodeType):
            found += words(value)
        elif step.opname in _CONSTANTS:
            parts = value if type(value) is tuple else (value,)
            found += [repr(part) for part in parts if type(part) in (int, float)]
        elif step.opname in _ATTRIBUTES:
            found.append(f".{value}")
        elif step.opname in ("LOAD_GLOBAL", "COMPARE_OP"):
            found.append(value)
        elif step.opname == "BINARY_OP" and step.argrepr != "[]":
            found.append(step.argrepr)
    return tuple(dict.fromkeys(found))


def frozen(function: Any) -> Callable[..., Any]:
    """A copy that keeps the present values of the variables around it."""
    if not isinstance(function, FunctionType):
        return function
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    used = "__builtins__", "__name__", *words(function.__code__)
    names = {name: function.__globals__[name] for name in used if name in function.__globals__}
    clone = FunctionType(function.__code__, names, None, function.__defaults__, cells)
    clone.__kwdefaults__ = function.__kwdefaults__
    return clone


def _described(value: Any, owner: type, seen: set[CodeType]) -> Iterator[str]:
    """Plain values, and the owner's own functions with all that they read. Nothing of the rest."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield hashlib.sha256(value.astype("<f8").tobytes()).hexdigest()
    elif isinstance(value, numbers.Real | str):
        yield ascii(value.item() if isinstance(value, np.generic) else value)
    elif isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _described(item, owner, seen)
    elif _is_own(value, owner) and value.__code__ not in seen:
        seen.add(value.__code__)
        yield from (names := words(value.__code__))
        read = [value.__globals__.get(name) for name in names]
        read += [getattr(owner, name[1:], None) for name in names if name[0] == "."]
        read += [cell.cell_contents for cell in value.__closure__ or ()]
        yield from _described([read, value.__defaults__, value.__kwdefaults__], owner, seen)


def _is_own(value: Any, owner: type) -> bool:
    """A library's functions are not, so that upgrading it keeps saved files readable."""
    modules = [
        base.__module__ for base in owner.__mro__ if not base.__module__.startswith("streamfit.")
    ]
    return isinstance(value, FunctionType) and value.__module__ in (owner.__module__, *modules)


def fingerprint(owner: type, *values: Any) -> str:
    text = "\n".join(_described(values, owner, set()))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
