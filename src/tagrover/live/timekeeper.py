"""One rising time for a count, whatever the robot's clocks do."""

import math
from dataclasses import replace

from tagrover.formats.timeline import CLOCK_STEP, TICK
from tagrover.world import NO_READS, Reads

_GAP_S = 10.0  # too long for any pose to be carried across
_SCAN_DELAY_MAX_S = 2.0


class Timekeeper:
    """The count's time is the scans' stamp, plus a shift if they have ever jumped back. Reads are brought to it."""

    def __init__(self) -> None:
        self.latest = -math.inf  # of any frame
        self._shift = 0.0
        self._skew = 0.0  # from the robot's clock to the scans', where those are not the same
        self._held = NO_READS

    def scan_time(self, stamp: float, now: float) -> float | None:
        """None for a scan that has been overtaken."""
        if abs(now + self._skew - stamp) > CLOCK_STEP:
            self._skew = stamp - now if abs(stamp - now) > CLOCK_STEP else 0.0
        if self._catch_up(stamp) <= self.latest:
            return None
        self.latest = stamp + self._shift
        return self.latest

    def idle_time(self, now: float, expects_scans: bool) -> float:
        """For a frame without a scan. It leaves room for one that is on its way."""
        self.latest = max(self.latest + TICK, self._catch_up(now + self._skew) - _SCAN_DELAY_MAX_S * expects_scans)
        return self.latest

    def reads_until(self, time: float, arrived: Reads) -> Reads:
        """Reads that are newer than a scan are held for the next."""
        if offset := self._skew + self._shift:
            arrived = replace(arrived, time=arrived.time + offset)
        reads = Reads.join([self._held, arrived])
        if not len(reads) or not time < reads.time[-1] < time + CLOCK_STEP:
            self._held = NO_READS
            return reads
        due = int(reads.time.searchsorted(time, "right"))
        self._held = reads[due:]
        return reads[:due]

    def follow(self, time: float) -> None:
        """Go on after a recording that ends at this time."""
        self.latest = max(self.latest, time)

    def _catch_up(self, stamp: float) -> float:
        if stamp + self._shift < self.latest - CLOCK_STEP:
            self._shift = self.latest + _GAP_S - stamp
        return stamp + self._shift
