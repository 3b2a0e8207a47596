"""Every error that streamfit raises on purpose."""


class StreamfitError(Exception):
    """The base of the errors below."""


class InvalidInputError(StreamfitError, ValueError):
    """Data that cannot be counted."""


class InvalidRowError(InvalidInputError):
    """One row that cannot be counted. `row` counts from 0 within the call that brought it."""

    def __init__(self, argument: str, row: int, reason: str, skippable: bool = False) -> None:
        super().__init__(argument, row, reason, skippable)
        self.argument, self.row, self.reason, self.skippable = argument, row, reason, skippable

    def __str__(self) -> str:
        remedy = '; correct it, or pass on_invalid="skip" to leave such rows out'
        return f"{self.argument}, row {self.row}: {self.reason}{remedy if self.skippable else ''}"


class InputTypeError(StreamfitError, TypeError):
    """An argument of a kind that the accumulator does not take."""


class SettingError(StreamfitError, ValueError):
    """A setting, or a combination of accumulators, that has no meaning."""


class MergeError(StreamfitError, ValueError):
    """Two accumulators that cannot be merged."""


class ResultError(StreamfitError, ValueError):
    """A result that the data seen so far cannot give."""


class FormatError(StreamfitError, ValueError):
    """Bytes that are not a saved state which this version can read."""


class MissingExtraError(StreamfitError, ImportError):
    """An optional package that is not installed."""


class StorageError(StreamfitError, OSError):
    """A monitor's file that cannot be read or written, as on a full disk."""
