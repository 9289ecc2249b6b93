"""The run folder: where every verb leaves its results."""

import json
import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

from tagrover.errors import InputError
from tagrover.formats.map_server import map_files
from tagrover.formats.text import read_versioned_json
from tagrover.interruption import finishing_on_interrupt, is_partial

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

    @property
    def partial(self) -> bool:
        """Whether it was stopped before all its work was done."""
        return bool(self.summary.get("partial"))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a job, which has left its result in `run`. That is partial unless only the writing remained."""

    def __init__(self, run: Run) -> None:
        super().__init__(f"the {'partial' if run.partial else 'whole'} result is in {run.folder}")
        self.run = run


def open_run(folder: str | PathLike[str]) -> Run:
    return Run(Path(folder), read_versioned_json(Path(folder, SUMMARY), FORMAT_VERSION, "a run folder"))


def write_summary(folder: Path, verb: str, entries: Mapping[str, Any]) -> None:
    summary = {"format_version": FORMAT_VERSION, "verb": verb, "partial": is_partial()} | {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in entries.items()
    }
    (draft := folder / f".{SUMMARY}").write_text(json.dumps(summary, indent=2, default=str) + "\n", encoding="utf-8")
    draft.replace(folder / SUMMARY)


@contextmanager
def new_run(out: str | PathLike[str], *inputs: object, partial: bool = False) -> Iterator[Path]:
    """A folder to write in, whose files become `out` once all is written. After Ctrl-C, it then raises `Interrupted`.

    An earlier run in `out` is kept as `out.1`, `out.2` and so on. Other content is refused before work starts, and so
    is any path among `inputs` that would be moved with that run. A `partial` run is so from the start.
    """
    folder = Path(out).resolve()
    _check_free(folder, out, [Path(each) for each in inputs if isinstance(each, str | PathLike)])
    draft = (folder if folder.is_dir() else folder.parent) / f".{folder.name}.{uuid4().hex[:8]}.partial"
    with finishing_on_interrupt(partial) as ctrl_c:
        try:
            draft.mkdir(parents=True)
            yield draft
            ctrl_c.waits = True
            _publish(draft, folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    if ctrl_c.presses:
        raise Interrupted(open_run(out))


def _check_free(folder: Path, out: str | PathLike[str], inputs: list[Path]) -> None:
    if folder.is_file():
        raise InputError("is a file; the output needs a folder", out)
    if not (folder.is_dir() and _entries(folder)):
        return
    try:
        open_run(folder).summary["verb"]
    except (InputError, KeyError):
        raise InputError("holds files that are not a run; choose a new or empty folder", out) from None
    if folder.is_mount() or not os.access(folder.parent, os.W_OK):
        raise InputError("holds an earlier run, which cannot be kept beside it; choose a new folder inside it", out)
    for path in chain(inputs, *map(_files_named_by, inputs)):
        if path.exists() and path.resolve().is_relative_to(folder):
            raise InputError("is an input, and lies in --out, whose content is set aside; choose another --out", path)


def _files_named_by(path: Path) -> tuple[Path, ...]:
    with suppress(InputError, OSError):  # it is a bag's metadata, or its own reader will name the fault
        if path.suffix.lower() in (".yaml", ".yml"):
            return map_files(path)
    return ()


def _publish(draft: Path, folder: Path) -> None:
    """A folder that exists stays the same folder, as a shell or a lock may be in it."""
    if not folder.exists():
        draft.rename(folder)
        return
    if _entries(folder):  # perhaps of a run that ended during this one
        kept = next(path for n in count(1) if not os.path.lexists(path := folder.with_name(f"{folder.name}.{n}")))
        summary = open_run(draft).summary
        write_summary(draft, summary["verb"], summary | {"earlier_run": kept})
        kept.mkdir()
        _move_run(folder, kept)
    _move_run(draft, folder)


def _move_run(source: Path, target: Path) -> None:
    """The summary leaves first and arrives last, so that a folder which has one is whole."""
    in_transit = target / f".{SUMMARY}"
    if (source / SUMMARY).exists():
        (source / SUMMARY).rename(in_transit)
    for entry in _entries(source):
        entry.rename(target / entry.name)
    if in_transit.exists():
        in_transit.rename(target / SUMMARY)


def _entries(folder: Path) -> list[Path]:
    """Drafts of runs that were killed, or are going on, stay where they are."""
    return [entry for entry in folder.iterdir() if not entry.match(".*.partial")]
