"""Several drives on the parallel runner."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path

from tagrover.evaluation.parallel import parallel_map, processes_for
from tagrover.formats.drive import own_robot_file
from tagrover.interruption import until_interrupted
from tagrover.jobs.config import AnyPath
from tagrover.progress import Progress, silent


def distinct(drives: AnyPath | Sequence[AnyPath] | None) -> list[AnyPath]:
    """One drive or several, each once."""
    if isinstance(drives, str | PathLike):
        return [drives]
    return list({Path(path).resolve(): path for path in drives or ()}.values())


def map_drives[Result](
    function: Callable[[int, AnyPath, Progress], Result],
    drives: Sequence[AnyPath],
    workers: int | None,
    cluster: str | None,
    progress: Progress,
    files: Iterable[AnyPath | None] = (),
) -> Iterator[Result]:
    """`function(number, drive, progress)` for each, up to Ctrl-C. `files` are the others that it opens."""
    for drive in drives:
        Path(drive).stat()  # a mistyped last drive need not wait for the others
    here = cluster is None and processes_for(len(drives), workers) == 1
    within, across = (progress, silent) if here else (silent, progress)
    opened = [*drives, *(own_robot_file(Path(drive)) for drive in drives), *files]
    results = parallel_map(
        lambda each: function(*each, within),
        enumerate(drives if cluster is None else [Path(drive).absolute() for drive in drives]),
        workers,
        across,
        "Drives",
        cluster=cluster,
        files=[Path(file).absolute() for file in opened if file is not None],
    )
    with closing(results):
        yield from until_interrupted(results)


def absolute(path: AnyPath | None) -> Path | None:
    """As a worker with another working directory can find it."""
    return None if path is None else Path(path).absolute()
