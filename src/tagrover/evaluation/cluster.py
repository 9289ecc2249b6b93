"""The parallel runner's work on a Dask cluster."""

import logging
import pickle
import socket
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from tagrover.errors import InputError
from tagrover.extras import require_extra
from tagrover.progress import Progress

if TYPE_CHECKING:
    from distributed import Client, Future


_CONNECT_S, _POLL_S = 5, 2
_CHECKED_BYTES = 1 << 22  # of each file; a bag may have gigabytes


def map_on_cluster[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    address: str,
    files: Iterable[str | PathLike[str]],
    progress: Progress,
) -> Generator[Result, None, None]:
    """Dask gives the work of a worker that dies to another.

    All travels as plain pickles, so that Dask neither looks into the items nor lets two threads share an object.
    """
    require_extra("cluster", "distributed", purpose="--cluster")
    import cloudpickle

    expected = uuid4(), _source_checksum(), {str(path): _fingerprint(Path(path)) for path in files}
    job = pickle.dumps((pickle.dumps(expected), cloudpickle.dumps(function)))

    def run(item: bytes) -> bytes:
        """Nested, and so sent by value: the scheduler needs no tagrover.

        Dask would keep `job`, were it a large keyword argument, under its name alone and mix it up with another's.
        """
        from tagrover.evaluation.cluster import _run

        return _run(item, job)

    with _connected(address) as client:
        futures = client.map(run, [cloudpickle.dumps(item) for item in items], key="tagrover", pure=False)
        futures.reverse()
        while futures:  # the cluster frees a result when its future goes
            yield pickle.loads(_result(futures.pop(), client, progress))


@contextmanager
def _connected(address: str) -> Iterator["Client"]:
    import dask.config
    from distributed import Client, KilledWorker
    from distributed.comm import CommClosedError
    from distributed.utils import silence_logging_cmgr

    def refuse(cause: str) -> InputError:
        return InputError(cause, place=f"--cluster {address}")

    with silence_logging_cmgr(logging.CRITICAL + 1):  # Dask would tell the same as a traceback
        try:
            client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except OSError:
            raise refuse(f"no Dask scheduler answered within {_CONNECT_S} s") from None
        except ValueError:
            raise refuse("needs a scheduler's address, such as tcp://HOST:8786") from None
        except (TypeError, RuntimeError) as error:  # Dask's settings for TLS do not suit the address
            raise refuse(str(error)) from None
        try:
            with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                yield client
        except ModuleNotFoundError as error:
            raise refuse(f"a worker lacks the module {error.name}; install the same on all as here") from None
        except KilledWorker:
            raise refuse("one piece of work killed every worker that tried it; they may lack memory") from None
        except (CancelledError, CommClosedError, ConnectionError):
            raise refuse("the scheduler went away") from None


def _result(future: "Future", client: "Client", progress: Progress) -> bytes:
    """A cluster with no workers is no error: one that scales by demand starts so."""
    while True:
        with suppress(TimeoutError):
            future.exception(_POLL_S)
            break
        if not client.nthreads():
            progress("Waiting for the cluster to have workers", 0.0)
    return future.result()


def _run(item: bytes, job: bytes) -> bytes:
    import cloudpickle

    expected, function = pickle.loads(job)
    _check_worker(expected)
    return cloudpickle.dumps(pickle.loads(function)(pickle.loads(item)))


@lru_cache(1)
def _check_worker(expected: bytes) -> None:
    """Once a job. Other code or other files would give other results, unnoticed."""
    _, checksum, fingerprints = pickle.loads(expected)
    worker = f"the worker on {socket.gethostname()}"
    if checksum != _source_checksum():
        raise InputError(f"{worker} has another version of tagrover; install the same on all", place="--cluster")
    for path, fingerprint in fingerprints.items():
        if _fingerprint(Path(path)) != fingerprint:
            state = "has other content there" if Path(path).exists() else "does not see it"
            raise InputError(f"{worker} {state}; every worker needs it at this same path", path)


@cache
def _source_checksum() -> int:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return zlib.crc32("".join(path.read_text(encoding="utf-8") for path in sources).encode())


def _fingerprint(path: Path) -> Any:
    if path.is_dir():
        return {each.name: _fingerprint(each) for each in path.iterdir() if not each.name.startswith(".")}
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return path.stat().st_size, zlib.crc32(file.read(_CHECKED_BYTES))
