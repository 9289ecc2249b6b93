"""Long runs of rows that wait on disk, so that memory does not grow with the length of a drive."""

from array import array
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from weakref import finalize

import numpy as np

from tagrover.geometry import Floats

CHUNK = 1 << 13  # rows that are handled at once


class Spool:
    """Chunks of rows, which can be gone through any number of times. Empty ones are left out."""

    def __init__(self, chunks: Iterable[np.ndarray] = ()) -> None:
        self._file = SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        finalize(self, self._file.close)
        self._starts, self._row = [0], np.empty(0)
        for rows in chunks:
            self.add(rows)

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.read, self._starts, self._starts[1:])

    def add(self, rows: np.ndarray) -> None:
        if len(rows):
            self._row = rows[:1].copy()
            self._file.seek(len(self) * self._row.nbytes)
            self._file.write(rows.tobytes())
            self._starts.append(len(self) + len(rows))

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = np.empty((stop - start, *self._row.shape[1:]), self._row.dtype)
        self._file.seek(start * self._row.nbytes)
        self._file.readinto(rows.view(np.uint8).data)
        return rows


class Samples:
    """Rows of numbers, gathered one by one and gone through in chunks."""

    def __init__(self) -> None:
        self._spool, self._waiting, self._count = Spool(), array("d"), 0

    def __iter__(self) -> Iterator[Floats]:
        self._flush()
        return iter(self._spool)

    def add(self, *row: float) -> None:
        self._waiting.extend(row)
        self._count += 1
        if self._count == CHUNK:
            self._flush()

    def _flush(self) -> None:
        if self._count:
            self._spool.add(np.reshape(self._waiting, (self._count, -1)))
            self._waiting, self._count = array("d"), 0


def in_time_order(chunks: Iterable[np.ndarray]) -> Spool:
    """Records sorted by their field `time`, with NaN last. Those of one time keep their order."""
    runs, marks, latest, in_order = Spool(), [], -np.inf, True
    for rows in filter(len, _sorted_runs(chunks)):
        first, last = np.nan_to_num(rows["time"][[0, -1]], nan=np.inf)
        in_order, latest = in_order and first >= latest, last
        marks.append(rows["time"][::256].copy())
        runs.add(rows)
    if in_order:
        return runs
    # Every run is cut at the same times. The pieces between two cuts are few enough to be sorted in memory.
    cuts = np.r_[np.sort(np.concatenate(marks))[:: 8 * CHUNK // 256], np.nan]
    pieces, start = [array("q") for _ in range(len(cuts) + 1)], 0
    for rows in runs:
        edges = start + np.r_[0, rows["time"].searchsorted(cuts), len(rows)]
        for at in np.flatnonzero(np.diff(edges)):
            pieces[at].extend(edges[at : at + 2])
        start += len(rows)
    merged = (_sorted([*map(runs.read, ends[::2], ends[1::2])]) for ends in pieces if ends)
    return Spool(rows[at : at + CHUNK] for rows in merged for at in range(0, len(rows), CHUNK))


def _sorted_runs(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The latest rows of each chunk wait for the next, which settles a reader's small disorder at once."""
    waiting: list[np.ndarray] = []
    for rows in chunks:
        run, *waiting = np.split(_sorted([*waiting, rows]), [-CHUNK // 8])
        yield run
    yield from waiting


def _sorted(parts: list[np.ndarray]) -> np.ndarray:
    rows = np.frombuffer(b"".join(map(np.ndarray.tobytes, parts)), parts[0].dtype)  # concatenate goes field by field
    return rows if (rows["time"][1:] >= rows["time"][:-1]).all() else rows.take(rows["time"].argsort(kind="stable"))
