"""Optional packages."""

import importlib
from types import ModuleType

from streamfit.errors import MissingExtraError


def need(module: str, extra: str) -> ModuleType:
    """The module, or an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}; install streamfit's {extra!r} extra, "
            f'with pip install ".[{extra}]" in its folder'
        ) from error
