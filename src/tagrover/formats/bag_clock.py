"""One clock for all of a bag's topics."""

from collections.abc import Iterable, Iterator

import numpy as np

from tagrover.formats.timeline import CLOCK_STEP, are_steady, overlap, steady_times
from tagrover.geometry import Floats


class BagClock:
    """The clock of the leading topic's headers. Other topics are tied to it by when they were recorded.

    A topic comes as chunks of rows, which start with the time at which a message was recorded and its header's stamp.
    They are gone through more than once.
    """

    def __init__(self, lead: Iterable[Floats], problems: list[str]) -> None:
        recorded, stamps = (np.concatenate([rows[:, column].copy() for rows in lead]) for column in (0, 1))
        np.maximum.accumulate(recorded, out=recorded)
        unset = np.count_nonzero(stamps[1:] > stamps[:-1]) < (len(stamps) - 1) / 4
        self.lead = steady_times(recorded if unset else stamps)
        self._recorded, self._mended, self._problems = recorded, self.lead != stamps, problems
        self._offsets = np.subtract(self.lead, recorded, out=stamps)
        if self._mended.any():
            problems.append(f"Mended {np.count_nonzero(self._mended):,} unset or backward header stamp(s).")

    def times(self, chunks: Iterable[Floats], source: str) -> Iterator[Floats]:
        """Each chunk's times on this clock, with NaN for a message whose stamp is far from that of the others."""
        if not self._mended.any() and self._is_shared(chunks):
            return (rows[:, 1] for rows in chunks)
        stray, messages = np.sum([(np.isnan(times).sum(), len(times)) for times in map(self._checked, chunks)], axis=0)
        if 2 * stray > messages:
            self._problems.append(f"The stamps on {source} are from another clock; the times of recording are used.")
            return (self.from_recorded(rows[:, 0]) for rows in chunks)
        if stray:
            self._problems.append(f"Found {stray:,} stray stamp(s) on {source}.")
        return map(self._checked, chunks)

    def scan_times(self, chunks: Iterable[Floats], source: str) -> Floats:
        """A time for every message, increasing."""
        pairs = zip(self.times(chunks, source), chunks, strict=True)
        filled = [np.where(np.isnan(times), self.from_recorded(rows[:, 0]), times) for times, rows in pairs]
        return steady_times(np.concatenate(filled))

    def from_recorded(self, recorded: Floats) -> Floats:
        """This clock's time for messages that were recorded then."""
        return recorded + np.interp(recorded, self._recorded, self._offsets)

    def _is_shared(self, chunks: Iterable[Floats]) -> bool:
        ends: list[float] = []
        for rows in chunks:
            if not are_steady(np.r_[ends[-1:], rows[:, 1]]):
                return False
            ends += rows[[0, -1], 1].tolist()
        return overlap((ends[0], ends[-1]), (self.lead[0], self.lead[-1]))

    def _checked(self, rows: Floats) -> Floats:
        recorded, stamps = rows[:, 0], rows[:, 1]
        expected, after = self.from_recorded(recorded), self._recorded.searchsorted(recorded)
        beside_mended = self._mended.take(after, mode="clip") | self._mended.take(after - 1, mode="clip")
        times = np.where(beside_mended, expected, stamps)
        return np.where(np.abs(times - expected) > CLOCK_STEP, np.nan, times)
