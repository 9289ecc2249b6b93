"""TOML files."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from tagrover.errors import InputError
from tagrover.formats.text import read_document


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    text = read_document(Path(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}", path) from None
