"""One clock for all of a bag's topics."""

import numpy as np

from tagrover.formats.timeline import CLOCK_STEP, are_steady, overlap, steady_times
from tagrover.geometry import Floats


class BagClock:
    """The clock of the leading topic's headers. Other topics are tied to it by when they were recorded.

    Rows start with the time at which a message was recorded and its header's stamp.
    """

    def __init__(self, lead: Floats, problems: list[str]) -> None:
        recorded, stamps = np.maximum.accumulate(lead[:, 0]), lead[:, 1]
        unset = np.count_nonzero(np.diff(stamps) > 0) < (len(stamps) - 1) / 4
        self._lead = steady_times(recorded if unset else stamps)
        self._recorded, self._mended, self._problems = recorded, self._lead != stamps, problems
        if self._mended.any():
            problems.append(f"Mended {np.count_nonzero(self._mended):,} unset or backward header stamp(s).")

    def times(self, rows: Floats, source: str) -> Floats:
        """Each message's time on this clock, or NaN for one whose stamp is far from that of the others."""
        recorded, stamps = rows[:, 0], rows[:, 1]
        if not self._mended.any() and overlap(stamps, self._lead) and are_steady(stamps):
            return stamps
        expected = self.from_recorded(recorded)
        times = np.where(np.interp(recorded, self._recorded, self._mended) > 0, expected, stamps)
        stray = np.abs(times - expected) > CLOCK_STEP
        if 2 * np.count_nonzero(stray) > len(stray):
            self._problems.append(f"The stamps on {source} are from another clock; the times of recording are used.")
            return expected
        if stray.any():
            self._problems.append(f"Found {np.count_nonzero(stray):,} stray stamp(s) on {source}.")
        return np.where(stray, np.nan, times)

    def scan_times(self, rows: Floats, source: str, is_lead: bool) -> Floats:
        """A time for every message, increasing."""
        if is_lead:
            return self._lead
        times = self.times(rows, source)
        return steady_times(np.where(np.isnan(times), self.from_recorded(rows[:, 0]), times))

    def from_recorded(self, recorded: Floats) -> Floats:
        """This clock's time for messages that were recorded then."""
        return recorded + np.interp(recorded, self._recorded, self._lead - self._recorded)
