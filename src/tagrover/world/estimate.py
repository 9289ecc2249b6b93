"""What the robot believes about itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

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

    @classmethod
    def of(cls, estimates: Sequence[Estimate]) -> Self:
        return cls(
            np.array([each.time for each in estimates]),
            np.array([each.map_from_base for each in estimates]).reshape(-1, 3),
            np.array([each.covariance for each in estimates]).reshape(-1, 3, 3),
            np.array([each.state for each in estimates], object),
            np.array([each.reason for each in estimates], object),
            np.array([each.fit for each in estimates]),
        )

    def __len__(self) -> int:
        return len(self.time)

    @property
    def tracking(self) -> Mask:
        return self.state == State.TRACKING.value
