"""Interruptions, extreme values, unwritable installs and arbitrary bytes."""

import contextlib
import inspect
import itertools
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import streamfit as sf
from streamfit.states import text
from streamfit.testing.comparing import assert_close


def interrupted_at(call_number, action):
    """Raises where Ctrl-C can, on entering a function. Returns whether the action got that far."""
    calls = itertools.count()

    def interrupt(frame, event, _):
        ours = event == "call" and "streamfit" in frame.f_globals.get("__name__", "")
        ours &= not frame.f_code.co_flags & inspect.CO_GENERATOR  # which is entered to be closed
        if ours and next(calls) == call_number:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.parametrize("operation", ["update", "merge"])
def test_ctrl_c_at_any_moment_leaves_the_state_whole(operation, rng):
    suite = sf.MetricSet([sf.R2(), sf.MedAE(max_bins=8), sf.F1(threshold=0.5)])
    template = sf.TimeWindow(sf.GroupBy(suite), "1s", keep="2s")

    def rows(second, keys):
        columns = rng.integers(0, 2, 40), rng.random(40), rng.choice(keys, 40)
        return dict(zip(["y_true", "y_pred", "by"], columns, strict=True), time=second)

    window = template.fresh().update(**rows(0, ["a"])).update(**rows(1, ["a", "b"]))
    window.update(1, 0.5, by="c", time=1)  # waits in the buffer
    new = rows(2, ["b", "d"])
    other, before = template.fresh().update(**new), window.history()
    expected = template.fresh().merge(window).merge(other).history()
    action = {"update": lambda: window.update(**new), "merge": lambda: window.merge(other)}
    for call_number in itertools.count(step=2):
        if not interrupted_at(call_number, action[operation]):
            break
        assert window.rows == 81
        if call_number % 20 == 0:
            assert_close(window.history(), before)
    assert call_number > 50
    assert_close(window.history(), expected)


SCALE_FREE = sf.MAPE, sf.SMAPE, sf.R2, sf.ExplainedVariance, sf.MASE, sf.RMSSE


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-130, 1e95, 1e160, 1e300])
@pytest.mark.parametrize("cls", [sf.MAE, sf.MedAE, *SCALE_FREE], ids=lambda cls: cls.kind)
def test_extreme_values_give_the_right_answer_or_a_clear_error(cls, scale):
    y, p = np.array([1.0, 2, 4, 8]), np.array([1.5, 2, 3, 9])
    metric = cls(scale="actuals") if cls in (sf.MASE, sf.RMSSE) else cls()
    expected = metric.fresh().update(y, p).result() * (1 if cls in SCALE_FREE else scale)
    squares = cls in (sf.R2, sf.ExplainedVariance, sf.RMSSE)
    if scale > 1e100 or (scale < 1e-140 and squares):
        with pytest.raises(sf.StreamfitError, match=r"beyond the limit|rescale"):
            metric.update(y * scale, p * scale).result()
    else:
        assert math.isclose(metric.update(y * scale, p * scale).result(), expected, rel_tol=1e-12)


def test_scores_may_span_every_float():
    scores = np.array([-1.7e308, -1e-320, 0.0, 5e-324, 1e300, 1.7e308])
    assert sf.AUC().update([0, 0, 1, 0, 1, 1], scores).result() == pytest.approx(8 / 9)
    low, high = sf.AUC(max_bins=2).update([0, 0, 1, 0, 1, 1], scores).bounds()
    assert low <= 8 / 9 <= high


def test_it_runs_where_nothing_is_writable(tmp_path):
    package = tmp_path / "streamfit"
    shutil.copytree(Path(sf.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()  # a file in the folder's place stops even root
    nowhere = str(package / "__pycache__")
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    code = "import streamfit as sf; print(sf.__file__, sf.MAE().update(1, 3).result())"
    run = [sys.executable, "-c", code]
    printed = subprocess.check_output(run, cwd=tmp_path, env=environment, text=True)
    assert printed == f"{package / '__init__.py'} 2.0\n"


def test_texts_with_one_hash_stay_apart():
    def mixed(word):
        value = word * int(text._MIX) % 2**64
        return value ^ value >> 32

    # Arrow's view of 12 bytes is two words: the length with four bytes, and then eight.
    start, rest = (
        12 | int.from_bytes(b"aaaa", "little") << 32,
        int.from_bytes(b"bbbbbbbb", "little"),
    )
    for letters in map(bytes, itertools.product(range(98, 123), repeat=4)):
        twin = rest ^ mixed(start) ^ mixed(12 | int.from_bytes(letters, "little") << 32)
        if (ending := twin.to_bytes(8, "little")).isascii():
            break
    keys = ["aaaabbbbbbbb", (letters + ending).decode()]
    hashes, column = np.empty(2, np.int64), pa.array(keys, pa.string_view())
    text._hash(np.frombuffer(column.buffers()[1], np.int64).reshape(-1, 2)[:2], hashes)
    assert hashes[0] == hashes[1]
    keys += map(str, range(2000))  # so many that they are hashed
    errors = range(len(keys))
    groups = sf.GroupBy(sf.MAE()).update(errors, [0] * len(keys), by=pa.array(keys, column.type))
    assert groups.result() == dict(zip(keys, errors, strict=True))


FILES = {
    "rows.csv": b'Monthly report\n\nshop;y;p\n"a;b";1,5;2\nc;3;4,25\n',
    "rows.jsonl": b'{"shop": "a", "y": 1.5, "p": 2}\n{"shop": null, "y": 3, "p": 4.25}\n',
}
SPLINTERS = [bytes([byte]) for byte in b'\0\r\n\t ",;.{}[]:\\\xff\xfe\xef\x1f\x8b-e9'] + [
    b"y",
    b"PAR1",
]


@pytest.mark.parametrize("name", FILES)
def test_any_bytes_in_a_text_file_give_a_result_or_a_clear_error(name, rng, tmp_path):
    path, results = tmp_path / name, 0
    for _ in range(300):
        content = bytearray(FILES[name])
        for _ in range(rng.integers(1, 4)):
            at, splinter = rng.integers(len(content) + 1), SPLINTERS[rng.integers(len(SPLINTERS))]
            content[at : at + rng.integers(4)] = splinter * int(rng.choice([1, 1, 1, 2, 5000]))
        path.write_bytes(content)
        with contextlib.suppress(sf.StreamfitError):
            results += sf.evaluate(path, sf.MAE(), y_true="y", y_pred="p", by="shop").rows > 0
    assert 0 < results < 300
