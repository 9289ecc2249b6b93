"""The run folder: where every verb leaves its results."""

import json
import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

from tagrover.errors import InputError

FORMAT_VERSION = 1
SUMMARY = "summary.json"


@dataclass(frozen=True)
class Run:
    """A finished run folder."""

    folder: Path
    summary: dict[str, Any]

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


def open_run(folder: str | PathLike[str]) -> Run:
    path = Path(folder) / SUMMARY
    try:
        summary = json.loads(path.read_bytes())
        newer = summary["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"not a run folder: it has no readable {SUMMARY} from tagrover", folder) from None
    if newer:
        raise InputError(f"format version {summary['format_version']} needs a newer tagrover", path)
    return Run(Path(folder), summary)


def write_summary(folder: Path, verb: str, entries: Mapping[str, Any]) -> None:
    summary = {"format_version": FORMAT_VERSION, "verb": verb} | {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in entries.items()
    }
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2, default=str) + "\n", encoding="utf-8")


@contextmanager
def new_run(out: str | PathLike[str]) -> Iterator[Path]:
    """A folder to write in, whose files become `out` once all is written.

    An earlier run in `out` is kept as `out.1`, `out.2` and so on. Any other content is refused before work starts.
    """
    folder = Path(out).resolve()
    if folder.is_file():
        raise InputError("is a file; the output needs a folder", out)
    # Drafts of runs that were killed, or are going on, stay where they are.
    occupied = folder.is_dir() and any(not _is_draft(entry) for entry in folder.iterdir())
    if occupied and not _is_run(folder):
        raise InputError("holds files that are not a run; choose a new or empty folder", out)
    existed = folder.is_dir()
    draft = (folder if existed else folder.parent) / f".{folder.name}.{uuid4().hex[:8]}.partial"
    draft.mkdir(parents=True)
    try:
        yield draft
        if occupied:
            backup = next(path for n in count(1) if not (path := folder.with_name(f"{folder.name}.{n}")).exists())
            _move_entries([entry for entry in folder.iterdir() if not _is_draft(entry)], backup)
        if existed:
            _move_entries(list(draft.iterdir()), folder)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_draft(entry: Path) -> bool:
    return entry.match(".*.partial")


def _is_run(folder: Path) -> bool:
    try:
        return "verb" in open_run(folder).summary
    except InputError:
        return False


def _move_entries(entries: list[Path], folder: Path) -> None:
    """The summary goes last, so that a folder which has one is whole."""
    folder.mkdir(exist_ok=True)
    for entry in sorted(entries, key=lambda entry: entry.name == SUMMARY):
        shutil.move(entry, folder / entry.name)
