"""Messages and progress on standard error, and text made safe for a terminal."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from streamfit.reporting.text import printable
from streamfit.sources.evaluation import Progress

_FLAGS = {
    'on_invalid="skip"': "--skip-invalid",
    "max_ahead=None": "--max-ahead none",
    "half_life must": "--half-life must",
    "size must be a whole number from 1 to": "--rolling must be from 1 to",
    "a timedelta or ": "",
    "use TimeWindow or Rolling": "use --window or --rolling",
    "exact=True": "--exact",
    "text_labels=True": "--text-labels",
    "sample_weight=": "--weight",
    "y_true=": "--true",
    "y_pred=": "--pred",
    "history=y_train": "--history FILE",
    ", or call update_history()": "",
}
# An argument followed by a word is part of a path, such as series=north/.
_ARGUMENT = re.compile(
    r"(?<![\w/:,])(?:(by|time|unit|threshold|series|position|history|encoding|sheet|decimal|date_format)=(?![\w%-])"
    r"|(skip_rows|skip_footer|max_ahead)=)(?=(\S?))"
)


def tell(message: str) -> None:
    """Print one of the library's messages, with flags in place of Python's arguments."""
    for argument, flag in _FLAGS.items():
        message = message.replace(argument, flag)
    print(f"streamfit: {printable(_ARGUMENT.sub(_as_flag, message))}", file=sys.stderr)


def _as_flag(match: re.Match[str]) -> str:
    has_value = match[3] == '"' or match[3].isdigit()
    return "--" + (match[1] or match[2]).replace("_", "-") + " " * has_value


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A bar with rate and time left, which shows only on a terminal and is erased at the end."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        "{task.fields[rate]}",
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task("reading", total=None, rate="")
        began = latest = time.monotonic()
        counted = ("", 0)

        def report(stage: str, rows: int, done: float | None) -> None:
            nonlocal began, latest, counted
            if stage != counted[0] or rows <= counted[1]:
                began = latest
                bar.reset(task, description=stage)
            latest, counted = time.monotonic(), (stage, rows)
            rate = f"{rows:,} rows, {rows / max(latest - began, 1e-3):,.0f} a second"
            bar.update(task, total=None if done is None else 1, completed=done, rate=rate)

        yield report
