"""Names for what a saved state has counted, so that nothing is merged twice."""

import hashlib
import uuid
from pathlib import Path

_SAMPLE_BYTES = 1 << 16


def input_part(path: Path, reading: str) -> str:
    """The same for the same file, unchanged and read in the same way."""
    if path == Path("-") or not path.is_file():
        return _part("the same piped input", uuid.uuid4().bytes)
    with path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
    status = path.stat()
    # Content alone will not do: two shards may hold the same rows.
    identity = (path.resolve(), status.st_size, status.st_mtime_ns, reading, sample)
    return _part(repr(path.name), ascii(identity).encode())


def state_part(path: Path) -> str:
    """For a state saved from Python, which does not say what it has counted."""
    return _part("the same saved state", path.read_bytes())


def name_of(part: str) -> str:
    return part.rpartition("#")[0]


def _part(name: str, identity: bytes) -> str:
    return f"{name}#{hashlib.sha256(identity).hexdigest()[:32]}"
