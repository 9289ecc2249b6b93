"""`localize` on several drives: a run folder for each, and one table of all."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tagrover.errors import InputError
from tagrover.formats.map_server import map_files
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.jobs.batch import absolute, distinct, map_drives
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.progress import Progress
from tagrover.report.page import Section, Table, write_page

_FILES = "map", "robot", "model", "tags", "previous", "reads"
_COLUMNS = {
    "estimates": ("Estimates", ","),
    "distance_m": ("Metres", ",.1f"),
    "tracking": ("Tracking", ".1%"),
    "kidnappings": ("Kidnappings", ""),
    "last_state": ("Ends", ""),
}


def localize_batch(
    localize: Callable[..., Run],
    drive: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    workers: int | None,
    cluster: str | None,
    config: AnyPath | Config | None,
    progress: Progress,
    **options: Any,
) -> Run:
    """A drive that is refused costs the others nothing: it is named in `problems`, unless all are refused."""
    drives = distinct(drive)
    if not drives:
        raise InputError("needs a drive")
    for flag in "start", "reads", "clock_offset":
        if len(drives) > 1 and options[flag] is not None:
            raise InputError("goes with one drive", place="--" + flag.replace("_", "-"))
    files = {name: absolute(options[name]) for name in _FILES}
    options |= files | {"config": load_config(config)}

    def localize_one(_: int, path: AnyPath, progress: Progress) -> dict[str, bytes] | InputError:
        with TemporaryDirectory() as scratch:
            try:
                run = localize(absolute(path), out=Path(scratch, "run"), progress=progress, **options)
            except InputError as error:
                return error
            return {file.name: file.read_bytes() for file in run.folder.iterdir()}

    with new_run(out, *drives, *files.values(), config) as folder:
        opened = [*files.values(), *(map_files(files["map"]) if files["map"] else ())]
        results = map_drives(localize_one, drives, workers, cluster, progress, opened)
        summaries, problems, refusals = {}, [], []
        for result, name in zip(results, _names(drives) if len(drives) > 1 else [""], strict=False):
            if isinstance(result, InputError):
                refusals.append(result)
                problems.append(f"{name} is left out: {result}")
                continue
            (folder / name).mkdir(exist_ok=True)
            for file, content in result.items():
                (folder / name / file).write_bytes(content)
            summaries[name] = open_run(folder / name).summary
            problems += [f"{name}: {problem}" for problem in summaries[name]["problems"]]
        if not summaries:
            raise refusals[0]
        if len(drives) > 1:
            _write_overview(folder, summaries, problems, {"drives": drives} | files)
    return open_run(out)


def describe(drives: dict[str, dict[str, Any]]) -> list[list[str]]:
    """The summary's `drives` as a table, under its header."""
    rows = [
        [name, *(format(each[key], style) for key, (_, style) in _COLUMNS.items())] for name, each in drives.items()
    ]
    return [["Drive", *(label for label, _ in _COLUMNS.values())], *rows]


def _names(drives: Sequence[AnyPath]) -> list[str]:
    """Of their folders: each drive's own, numbered where two drives share it."""
    names = [Path(drive).resolve().name.lstrip(".") for drive in drives]
    uses = Counter(name.casefold() for name in names)
    return names if max(uses.values()) == 1 else [f"{number}-{name}" for number, name in enumerate(names, 1)]


def _write_overview(folder: Path, summaries: dict[str, Any], problems: list[str], inputs: dict[str, Any]) -> None:
    kept = *_COLUMNS, "fitted_threshold"
    drives = {name: {key: each[key] for key in kept if key in each} for name, each in summaries.items()}
    header, *rows = describe(drives)
    section = Section("Drives", "Each has its own report, in the folder of its name.", table=Table(header, rows))
    write_page(
        folder / "report.html", title=f"Localization of {len(drives)} drives", notes=problems, sections=[section]
    )
    write_summary(folder, "localize", {"drives": drives, "inputs": inputs, "problems": problems})
