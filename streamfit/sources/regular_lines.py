"""A check, at memory speed, that delimited text is safe to hand to Polars.

Asked for some columns only, Polars misreads a row with a field too many or too few without a word.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from streamfit.states.kernels import Ints, Kernel


def count_regular_lines(chunk: bytes, separator: str, width: int) -> int:
    """The number of lines if each is one row of `width` plainly quoted fields, and otherwise 0."""
    whole = len(chunk) // 64 * 64
    tail = np.frombuffer(chunk[whole:].ljust(64, b"\0"), np.int64)
    return _count(np.frombuffer(chunk, np.int64, whole // 8), tail, ord(separator), width)


@intrinsic  # type: ignore[untyped-decorator]
def _matches(_: Any, address: Any, byte: Any) -> Any:
    """One bit for each of the 64 bytes at `address`, set where it equals `byte`."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        block = builder.load(builder.inttoptr(arguments[0], vector.as_pointer()), align=1)
        first = builder.insert_element(vector(None), arguments[1], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", block, repeated), ir.IntType(64))

    return types.int64(types.uintp, types.uint8), generate


@intrinsic  # type: ignore[untyped-decorator]
def _bit_count(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@Kernel
def _count(body: Ints, tail: Ints, separator: int, width: int) -> int:
    lines = separators_seen = faults = 0
    # Carried from one block of 64 bytes to the next.
    inside = after_return = 0
    may_open = 1
    for offset in range(0, len(body) + 8, 8):
        address = body[offset:].ctypes.data if offset < len(body) else tail.ctypes.data
        separators, ends = _matches(address, separator), _matches(address, 10)
        quotes, returns = _matches(address, 34), _matches(address, 13)
        # A running XOR sets the bits from each opening quote up to its closing one.
        quoted = quotes
        for shift in (1, 2, 4, 8, 16, 32):
            quoted ^= quoted << shift
        quoted ^= inside
        boundaries = separators | ends | quotes
        faults |= ends & quoted
        faults |= quotes & quoted & ~(boundaries << 1 | may_open)
        faults |= (returns << 1 | after_return) & ~ends
        inside, may_open, after_return = quoted >> 63, boundaries >> 63 & 1, returns >> 63 & 1
        separators &= ~quoted
        while ends:
            lines += 1
            before = separators_seen + _bit_count(separators & (ends ^ (ends - 1)))
            faults |= before ^ lines * (width - 1)
            ends &= ends - 1
        separators_seen += _bit_count(separators)
    return 0 if faults else lines
