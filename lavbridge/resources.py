"""Where the files that ship with the package are, and where compiled code is kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """`stan` or `r_helpers`: inside the package in a wheel, beside it in a checkout."""
    inside = _PACKAGE / folder
    return inside if inside.is_dir() else _PACKAGE.parent / folder


def cache_folder() -> Path:
    """The folder for compiled code. `LAVBRIDGE_CACHE` overrides the user's cache folder."""
    return Path(os.environ.get("LAVBRIDGE_CACHE") or user_cache_path("lavbridge"))
