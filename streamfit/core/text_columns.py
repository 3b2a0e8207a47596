"""Packs Arrow and NumPy strings into words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamfit.states.kernels import Ints, Kernel
from streamfit.states.text import Text

_INLINE_BYTES = 12  # an Arrow string view holds so much itself, padded with zeros
_LONGEST_PACKED = 64  # bytes; longer text is quicker left to Arrow's own dictionary
_KEEP_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@Kernel
def _longest(views: Ints) -> int:
    longest = 0
    for i in range(len(views)):
        longest = max(longest, views[i] & (0 if i & 1 else 0xFFFFFFFF))
    return longest


def arrow_text(array: Any) -> Text | None:
    """None where the text is too long to pack."""
    import pyarrow as pa

    rows = slice(array.offset, array.offset + len(array))
    if array.type == pa.string_view():
        layout, words = "views", np.frombuffer(array.buffers()[1], np.int64).reshape(-1, 2)[rows]
        words = np.require(words, None, ["A"])
        if _longest(words.ravel()) > _INLINE_BYTES:
            return arrow_text(array.cast(pa.large_string()))
    else:
        _, offsets, data = array.buffers()
        size = np.int32 if array.type == pa.string() else np.int64
        edges = np.frombuffer(offsets, size, rows.stop + 1)[rows.start :].astype(np.int64)
        lengths = np.diff(edges)
        if lengths.max() > _LONGEST_PACKED:
            return None
        layout, words = "bytes", _packed(np.frombuffer(data or b"", np.uint8), edges, lengths)
    if array.null_count:
        words = np.where(array.is_null().to_numpy(zero_copy_only=False)[:, None], -1, words)
    return Text(layout, words, lambda some: _strings(array, words, some))


def _strings(array: Any, words: NDArray[np.int64], rows: NDArray[np.int64]) -> list[Any]:
    import pyarrow as pa

    if array.type != pa.string_view():
        chosen = array.take(rows)
    elif array.null_count:  # Arrow cannot take rows of string views
        chosen = array.cast(pa.large_string()).take(rows)
    else:
        views = pa.py_buffer(words.take(rows, axis=0))
        chosen = pa.Array.from_buffers(array.type, len(rows), [None, views]).cast(pa.large_string())
    return chosen.to_numpy(zero_copy_only=False).tolist()


def _packed(data: NDArray[np.uint8], edges: Any, lengths: Any) -> NDArray[np.int64]:
    """A word for the length, and then the bytes."""
    width = -(-int(lengths.max()) // 8)
    padded = np.append(data[edges[0] : edges[-1]], np.zeros(8 * width + 8, np.uint8))
    word_at: Any = np.ndarray(len(padded) - 7, "<u8", padded.data, strides=(1,))
    words, starts = np.empty((len(lengths), width + 1), np.uint64), edges[:-1] - edges[0]
    words[:, 0] = lengths
    for j in range(width):
        words[:, j + 1] = word_at[8 * j :][starts] & _KEEP_BYTES.take(lengths - 8 * j, mode="clip")
    return words.view(np.int64)


def numpy_text(array: NDArray[np.str_]) -> Text:
    characters = array.dtype.itemsize // 4
    padded = np.require(array, f"=U{characters + characters % 2 or 2}", ["C", "A"])
    words = np.require(padded.view(np.int64).reshape(len(array), -1), None, ["A"])
    return Text("characters", words, lambda some: array[some].tolist())
