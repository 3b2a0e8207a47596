"""What a user can say about how a file is written."""

from dataclasses import dataclass

from streamfit.errors import SettingError


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of the same names in `evaluate`."""

    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    skip_rows: int = 0
    skip_footer: int | None = None
    text_labels: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise SettingError(f'pass decimal="." or decimal=",", not {self.decimal!r}')
        if min(self.skip_rows, self.skip_footer or 0) < 0:
            raise SettingError("skip_rows= and skip_footer= cannot be negative")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise SettingError(f"encoding= names no known encoding: {self.encoding!r}") from None
