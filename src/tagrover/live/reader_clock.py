"""A reader's stamps on the robot's clock."""

import math
from collections import deque

_WINDOW_S = 10.0  # in which a quartz clock drifts by a millisecond at most
_STEP_S = 5.0  # no report comes this late over a link that counts as alive


class ReaderClock:
    """A report arrives after its read, so the least recent difference between the two clocks is their offset.

    It therefore does not matter what the reader takes the date for, and delays on the way do not show.
    """

    def __init__(self) -> None:
        self._least: deque[tuple[float, float]] = deque()  # arrivals with rising differences

    @property
    def offset_s(self) -> float:
        """What is added to the reader's stamps."""
        return self._least[0][1] if self._least else math.nan

    def observe(self, stamp: float, arrival: float) -> None:
        if math.isnan(difference := arrival - stamp):
            return
        least = self._least
        if difference - self.offset_s > _STEP_S:  # one of the clocks was set
            least.clear()
        while least and least[-1][1] >= difference:
            least.pop()
        least.append((arrival, difference))
        while arrival - least[0][0] > _WINDOW_S:
            least.popleft()

    def time_of(self, stamp: float, arrival: float) -> float:
        """For a stamp that has been observed. A read with none, or a stray one, is dated by its arrival."""
        time = stamp + self.offset_s
        return min(time, arrival) if abs(arrival - time) <= _STEP_S else arrival
