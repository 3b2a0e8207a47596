"""Numbers, times and users' text, as people read them."""

import datetime
import math
import unicodedata
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that none acts on what shows it."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if _acts(c) else c for c in text)


def _acts(character: str) -> bool:
    overrides = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    not_xml = character in "\ufffe\uffff"
    return overrides or not_xml or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")


def key_text(key: Any) -> str:
    return "(null)" if key is None else str(key)


def group_text(group: Iterable[tuple[str, Any]]) -> str:
    return ", ".join(key_text(key) for _, key in group)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def number(value: float, digits: int, sign: str = "") -> str:
    """With these significant digits, but with all of a whole part that is easy to read."""
    if math.isnan(value):
        return "nan"
    return f"{value:{sign}.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:{sign}.{digits}g}"


def span(low: float, high: float, digits: int) -> str:
    return f"[{number(low, digits)}, {number(high, digits)}]"


def certain_span(low: float, high: float, digits: int) -> str:
    """Rounded outwards, so that certain bounds are still certain as printed."""
    low, high = (
        float(Context(digits, rounding).create_decimal(repr(float(end))))
        for end, rounding in ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    )
    return span(low, high, digits)


def time_format(moments: Iterable[datetime.datetime]) -> str:
    """The shortest strftime format that loses nothing of these."""
    clocks = {moment.time() for moment in moments}
    parts = {"hour": " %H:%M", "minute": " %H:%M", "second": " %H:%M:%S"}
    parts["microsecond"] = " %H:%M:%S.%f"
    used = [form for unit, form in parts.items() if any(getattr(each, unit) for each in clocks)]
    return "%Y-%m-%d" + "".join(used[-1:])
