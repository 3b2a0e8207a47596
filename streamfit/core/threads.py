"""Threads for large batches, and locks that survive a fork."""

import contextlib
import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from streamfit.errors import SettingError
from streamfit.states.kernels import compile_lock

T = TypeVar("T")

# Accumulators share a fixed set of locks, so that a fork can wait for all of them and the child
# never inherits a half-made merge. No code holds two at once.
_LOCKS = [threading.RLock() for _ in range(32)]
next_lock = itertools.cycle(_LOCKS).__next__


def _for_each_lock(action: str) -> Callable[[], Any]:
    return lambda: [getattr(lock, action)() for lock in (*_LOCKS, compile_lock)]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_for_each_lock("acquire"),
        after_in_parent=_for_each_lock("release"),
        after_in_child=_for_each_lock("release"),
    )

_limit: int | None = None


def set_threads(count: int | None) -> None:
    """Limit the threads of each large update. None restores the default; results never change.

    The default is `STREAMFIT_THREADS` if that is set, or else the cores that the process may use.
    """
    global _limit
    if count is not None and not (isinstance(count, int) and count > 0):
        raise SettingError(f"the number of threads must be 1 or more, not {count!r}")
    _limit = count


_alone = contextvars.ContextVar("alone", default=False)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For a task among others that already share the cores."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def thread_count() -> int:
    if _alone.get():
        return 1
    if _limit is not None:
        return _limit
    if setting := os.environ.get("STREAMFIT_THREADS"):
        if not setting.isdecimal() or not int(setting):
            raise SettingError(f"STREAMFIT_THREADS must be 1 or more, not {setting!r}")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(tasks: Sequence[Callable[[Callable[[], bool]], T]]) -> list[T]:
    """Run tasks side by side and return their results, or raise the first task's error.

    Each task is given a function that tells it when its result is no longer wanted. Threads last
    only as long as the call, so there is no pool to mend after a fork.
    """
    results: list[Any] = [None] * len(tasks)
    errors: dict[int, BaseException] = {}
    waiting = iter(range(len(tasks)))

    def work() -> None:
        for i in waiting:
            try:
                results[i] = tasks[i](lambda i=i: min(errors.copy(), default=i) < i)  # type: ignore[misc]
            except Exception as error:
                errors[i] = error

    helpers = [threading.Thread(target=work) for _ in range(min(thread_count(), len(tasks)) - 1)]
    try:
        for thread in helpers:
            thread.start()
        work()
        for thread in helpers:
            thread.join()
    except BaseException as interruption:
        errors[-1] = interruption
        raise
    if errors:
        raise errors[min(errors)]
    return results
