"""The one parallel runner."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import joblib

from tagrover.errors import InputError
from tagrover.progress import Progress, silent

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    progress: Progress = silent,
    task: str = "Working",
) -> Iterator[Result]:
    """`function(item)` for each item, in order, from up to `workers` processes (default: one for each core).

    Put each seed in its item, and the results do not depend on the number of workers. Lambdas and closures work, and
    a script needs no `__main__` guard. One worker or one item runs in this process. Inside
    `joblib.parallel_config(backend="dask")`, the same call runs on a cluster.
    """
    if workers is not None and workers < 1:
        raise InputError(f"needs at least 1, not {workers}", place="workers")
    items = list(items)
    processes = max(min(workers or joblib.cpu_count(), len(items)), 1)
    progress(task, 0.0)
    # Without `max_nbytes=None`, large arrays arrive read-only, and Numba compiles every kernel again for them.
    pool = joblib.Parallel(processes, return_as="generator", max_nbytes=None)
    for done, result in enumerate(pool(joblib.delayed(function)(item) for item in items), 1):
        progress(task, done / len(items))
        yield result
