"""Real programs for tests: finds them, and loads a page in headless Chromium."""

import os
import shutil
import subprocess
import tempfile

import pytest

_QUIET = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
]


def unavailable(reason):
    """Skips the test, but fails it in CI, where everything is meant to be installed."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(*names):
    """The path of the first of these programs that is on PATH."""
    found = next(filter(None, map(shutil.which, names)), None)
    return found or unavailable(f"{names[0]} is not installed")


def load(url, screenshot=None, size=(1200, 900)):
    """The page's DOM once it has loaded. With `screenshot`, also writes that PNG file."""
    command = [program("chromium", "chromium-browser", "google-chrome"), *_QUIET, "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # it does not start as root otherwise
    if screenshot:
        command += [f"--screenshot={screenshot}", "--window-size={},{}".format(*size)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command += [f"--user-data-dir={profile}", url]
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=90, check=True
        ).stdout
