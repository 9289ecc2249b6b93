"""The one parallel runner."""

import os
import signal
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from os import PathLike

from tagrover.errors import InputError
from tagrover.evaluation.cluster import map_on_cluster
from tagrover.progress import Progress, silent


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    progress: Progress = silent,
    task: str = "Working",
    *,
    cluster: str | None = None,
    files: Iterable[str | PathLike[str]] = (),
) -> Generator[Result, None, None]:
    """`function(item)` for each item, in order, from up to `workers` processes (default: one for each core).

    Put each seed in its item, and the results do not depend on where they are made. Lambdas and closures work, and
    a script needs no `__main__` guard. One worker or one item runs in this process.

    `cluster` is the address of a Dask scheduler, whose workers then do the work. They may see other files than the
    caller, so `function` should return its results rather than write them. Name the files and folders that it opens in
    `files`, by absolute paths: a worker that lacks them, or has others there, is an InputError.
    """
    items = list(items)
    if cluster is not None and workers is not None:
        raise InputError("counts local processes, and does not go with --cluster", place="--workers")
    if cluster is None:
        results = _map_here(function, items, processes_for(len(items), workers))
    else:
        results = map_on_cluster(function, items, cluster, files, progress)
    progress(task, 0.0)
    with closing(results):
        for done, result in enumerate(results, 1):
            yield result
            progress(task, done / len(items))


def check_runner(workers: int | None, cluster: str | None) -> None:
    """Refuse now what `parallel_map` would refuse only after other work."""
    list(parallel_map(str, (), workers, cluster=cluster))


def processes_for(items: int, workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise InputError(f"needs at least 1, not {workers}", place="--workers")
    if workers is None and items > 1:
        import joblib

        workers = joblib.cpu_count()  # which heeds a container's quota
    return max(min(workers or 1, items), 1)


def _map_here[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], processes: int
) -> Generator[Result, None, None]:
    if processes == 1:
        yield from map(function, items)
        return
    import joblib

    # Without `max_nbytes=None`, large arrays arrive read-only, and Numba compiles every kernel again for them.
    pool = joblib.Parallel(
        processes, return_as="generator", max_nbytes=None, initializer=_start_worker, initargs=(os.path.realpath("."),)
    )
    results = pool(joblib.delayed(function)(item) for item in items)
    try:
        for result in results:  # noqa: UP028 - `yield from` would close it too soon
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # of the results that an interrupted caller leaves unused
            results.close()


def _start_worker(folder: str) -> None:
    """Workers are reused while their arguments stay the same. Ctrl-C is the caller's business, and it ends them."""
    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
