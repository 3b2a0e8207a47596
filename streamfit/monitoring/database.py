"""The monitor's SQLite file: its tables, its transactions and its errors.

docs/monitoring.md describes the format. A change to it needs a new VERSION and an upgrade here.
"""

import itertools
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamfit.errors import FormatError, InvalidInputError, StorageError, StreamfitError

VERSION = 1
APPLICATION_ID = int.from_bytes(b"SFIT")
_PATIENCE = 60  # seconds to wait for another writer
_ROWS_IN_STATEMENT = 250
_LOG_BYTES = 16 << 20
_TABLES = """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE progress (
        pending, matched, expired, orphaned, early, duplicates, late, skipped,
        lag, newest, forgotten, examples);
    INSERT INTO progress VALUES (0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, 0);
    CREATE TABLE events (id UNIQUE, time, y_pred, key, weight, y_true, PRIMARY KEY (time, id))
        WITHOUT ROWID;
    CREATE TABLE examples (y_pred, key, y_true);
    CREATE TABLE panes (pane INTEGER PRIMARY KEY, rows, fold_at, touched);
    CREATE TABLE states (pane INTEGER PRIMARY KEY, state BLOB NOT NULL);
    CREATE TABLE queue (
        pane, place, time, y_pred, key, weight, y_true, PRIMARY KEY (pane, place)) WITHOUT ROWID
"""


class Connection(sqlite3.Connection):
    def __del__(self) -> None:
        self.close()  # every call has committed, so a monitor need not be closed

    def insert(self, target: str, rows: Sequence[Sequence[Any]]) -> None:
        """Many rows to a statement, which takes half the time of `executemany`."""
        for part in _parts(rows):
            values = ",".join([_marks(len(part[0]))] * len(part))
            self.execute(target.format(values), list(itertools.chain.from_iterable(part)))

    def among(self, query: str, values: Sequence[Any]) -> Iterator[Any]:
        """The rows of a query that ends with IN."""
        return itertools.chain.from_iterable(
            self.execute(f"{query} {_marks(len(part))}", part) for part in _parts(values)
        )

    def value(self, query: str, *parameters: Any) -> Any:
        return (self.execute(query, parameters).fetchone() or [None])[0]


def _parts(rows: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (rows[i : i + _ROWS_IN_STATEMENT] for i in range(0, len(rows), _ROWS_IN_STATEMENT))


def _marks(count: int) -> str:
    return f"({','.join('?' * count)})"


class Database:
    """One connection, opened when it is needed, which threads take turns with."""

    def __init__(self, path: str | os.PathLike[str], sync: bool) -> None:
        self.path, self.sync = Path(path).absolute(), sync
        self.lock = threading.RLock()
        self._connection: Connection | None = None
        with _registry_lock:
            _databases.add(self)

    @contextmanager
    def transaction(self, write: bool) -> Iterator[Connection]:
        with self.lock:
            try:
                connection = self._connection or self._connect()
                with connection:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield connection
            except sqlite3.DatabaseError as error:
                raise self._explained(error) from error
            except (OverflowError, UnicodeEncodeError) as error:
                raise InvalidInputError(
                    f"an id, label or key is neither a 64-bit integer nor valid text: {error}"
                ) from None

    def _explained(self, error: sqlite3.DatabaseError) -> StreamfitError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return FormatError(f"{self.path} is damaged, or is not a monitor's file: {error}")
        remedy = {
            sqlite3.SQLITE_FULL: "free some disk space",
            sqlite3.SQLITE_IOERR: "check whether the disk is full",
            sqlite3.SQLITE_BUSY: f"another writer has held it for {_PATIENCE} seconds",
        }.get(code, "check that its folder exists and can be written")
        return StorageError(
            f"{self.path}: {error}; {remedy}. Earlier calls are kept, and this one can be repeated"
        )

    def _connect(self) -> Connection:
        connection = sqlite3.connect(
            self.path,
            timeout=_PATIENCE,
            isolation_level=None,
            check_same_thread=False,
            factory=Connection,
        )
        connection.execute(f"PRAGMA synchronous = {'FULL' if self.sync else 'NORMAL'}")
        # Random ids touch the same pages again and again, so rarer checkpoints write far less.
        connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // 4096}")
        connection.execute(f"PRAGMA journal_size_limit = {2 * _LOG_BYTES}")
        connection.execute(f"PRAGMA cache_size = -{_LOG_BYTES // 1024}")
        self._connection = connection
        return connection

    def exists(self) -> bool:
        """Whether the file holds a monitor. One that holds anything else is an error."""
        if not self.path.exists():
            return False
        with self.transaction(write=False) as connection:
            if not connection.value("SELECT count(*) FROM sqlite_master"):
                return False
            if connection.value("PRAGMA application_id") != APPLICATION_ID:
                raise FormatError(f"{self.path} is another program's database; choose a new path")
            if (version := connection.value("PRAGMA user_version")) > VERSION:
                raise FormatError(
                    f"{self.path} has format version {version}, newer than the {VERSION} that "
                    "this streamfit reads; upgrade streamfit"
                )
        return True

    def create(self, settings: dict[str, bytes]) -> None:
        """Make the tables, unless another process has just done so."""
        with self.transaction(write=False) as connection:
            connection.commit()
            _use_write_ahead_log(connection)
        with self.transaction(write=True) as connection:
            if not connection.value("PRAGMA application_id"):
                for statement in _TABLES.split(";"):
                    connection.execute(statement)
                connection.insert("INSERT INTO settings VALUES {}", list(settings.items()))
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {VERSION}")

    def close(self) -> None:
        with self.lock:
            if self._connection:
                self._connection.close()
            self._connection = None


def _use_write_ahead_log(connection: Connection) -> None:
    """SQLite does not wait its turn for this, and workers often start together."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


# A child does not inherit file locks, so a connection carried across a fork can corrupt the file.
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_registry_lock = threading.Lock()
_held: list[Database] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    for database in _databases:
        database.lock.acquire()
        _held.append(database)
        database.close()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
