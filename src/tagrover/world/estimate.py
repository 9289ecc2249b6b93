"""What the robot believes about itself."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Mask, Pose


class State(StrEnum):
    TRACKING = "tracking"  # the pose can be acted on
    UNCERTAIN = "uncertain"  # the best guess, unconfirmed or one of several
    LOST = "lost"  # no place is known to fit


@dataclass(frozen=True, slots=True)
class Event:
    time: float
    kind: Literal["kidnapped", "lost", "recovered", "reader_down", "reader_up"]
    reason: str


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    """The pose at one frame, as known at that moment."""

    time: float
    map_from_base: Pose
    covariance: Floats  # (3, 3), in the map frame
    state: State = State.TRACKING
    reason: str = ""
    fit: float = np.nan  # how well the scan lies on the map, from 0 to 1
    events: tuple[Event, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Track:
    """A drive's estimates, as columns."""

    time: Floats
    map_from_base: Pose  # (n, 3)
    covariance: Floats  # (n, 3, 3)
    state: NDArray[np.object_]
    reason: NDArray[np.object_]
    fit: Floats

    @staticmethod
    def of(estimates: Iterable[Estimate]) -> "Track":
        log = TrackLog()
        for estimate in estimates:
            log.add(estimate)
        return log.track()

    def __len__(self) -> int:
        return len(self.time)

    @property
    def tracking(self) -> Mask:
        return self.state == State.TRACKING.value


class TrackLog:
    """Gathers estimates at 128 bytes each."""

    def __init__(self) -> None:
        self._numbers = array("d")
        self._states: list[State] = []
        self._reasons: list[str] = []

    def add(self, estimate: Estimate) -> None:
        self._numbers.extend([estimate.time, estimate.fit, *estimate.map_from_base.tolist(), *estimate.covariance.flat])
        self._states.append(estimate.state)
        self._reasons.append(estimate.reason)

    def track(self) -> Track:
        rows = np.array(self._numbers).reshape(-1, 14)
        states, reasons = np.array(self._states, object), np.array(self._reasons, object)
        return Track(rows[:, 0], rows[:, 2:5], rows[:, 5:].reshape(-1, 3, 3), states, reasons, rows[:, 1])
