"""When a learned policy's count is over. Its action cannot say so."""

import math

import numpy as np

from tagrover.geometry import Floats
from tagrover.learning.observer import Observer
from tagrover.learning.settings import LearningSettings
from tagrover.navigation.driver import GAP_SHARE
from tagrover.navigation.gaps import Gap, find_gaps
from tagrover.navigation.masks import Masks
from tagrover.navigation.roadmap import Roadmap
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.survey import FIXTURE, faces, kinds_of
from tagrover.world import Frame, Robot

_UNSWEPT_MAX = 0.02  # the share of the fixtures' faces that may be left
_LOOK_EVERY_S = 5.0
_PAUSE_S = 1.0  # a longer time between frames is a pause, as when the robot was lost


class Ending:
    """The count ends once new tags have dried up and the RF map covers the fixtures, or new tags are long gone."""

    def __init__(
        self, observer: Observer, robot: Robot, masks: Masks, navigation: NavigationSettings, settings: LearningSettings
    ) -> None:
        self._observer, self._masks, self._navigation, self._settings = observer, masks, navigation, settings
        self._least_m = robot.radius + navigation.margin_m
        self._dose = GAP_SHARE * -math.log1p(-navigation.thoroughness)
        self._time, self._tags = math.inf, 0
        self._quiet_s = self._down_s = self._looked_s = 0.0

    def reason(self, frame: Frame, position: Floats) -> str | None:
        """Why the count ends with this frame, if it does."""
        elapsed, self._time = min(max(frame.time - self._time, 0.0), _PAUSE_S), frame.time
        if frame.polled == ():
            self._down_s += elapsed
            return "the reader stayed down" if self._down_s > self._navigation.reader_wait_s else None
        self._quiet_s, self._down_s = self._quiet_s + elapsed, 0.0
        if len(self._observer.tags) > self._tags:
            self._tags, self._quiet_s, self._looked_s = len(self._observer.tags), 0.0, 0.0
        if self._quiet_s >= max(self._settings.quiet_s, self._looked_s + _LOOK_EVERY_S):
            self._looked_s = self._quiet_s
            if self._fixtures_are_swept(position):
                return "no new tags, and the free-standing fixtures in sight are swept"
        if self._quiet_s >= self._settings.patience_s:
            return f"no new tag for {self._settings.patience_s:g} s, though the shop is not all swept"
        return None

    def gaps(self, position: Floats) -> list[Gap]:
        """All that is not swept, outer walls and the edge of the unexplored included."""
        if (roadmap := self._roadmap(position)) is None:
            return []
        return find_gaps(
            roadmap, self._observer.rf, self._dose, lambda cells: np.full(len(cells), "not covered", object)
        )

    def _fixtures_are_swept(self, position: Floats) -> bool:
        if (roadmap := self._roadmap(position)) is None:
            return False
        cells = faces(roadmap.flags, roadmap.cells)
        unswept = (
            self._observer.rf.dose.at(cells[kinds_of(cells, roadmap.flags) == FIXTURE] + roadmap.origin) < self._dose
        )
        return len(unswept) > 0 and bool(unswept.mean() <= _UNSWEPT_MAX)

    def _roadmap(self, position: Floats) -> Roadmap | None:
        return Roadmap.of(self._observer.spatial, self._masks, self._least_m, position)
