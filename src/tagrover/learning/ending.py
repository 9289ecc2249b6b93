"""When a learned policy's count is over. Its action cannot say so."""

import math

import numpy as np

from tagrover.geometry import Floats
from tagrover.learning.agenda import Agenda
from tagrover.learning.senses import Senses
from tagrover.learning.settings import LearningSettings
from tagrover.navigation.driver import GAP_SHARE
from tagrover.navigation.gaps import Gap, find_gaps
from tagrover.navigation.masks import Masks
from tagrover.navigation.roadmap import Roadmap
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.survey import FIXTURE, faces, kinds_of
from tagrover.world import Frame

_UNSWEPT_MAX = 0.02  # the share of the fixtures' faces that may be left
_LOOK_EVERY_S = 5.0
_PAUSE_S = 1.0  # a longer time between frames is a pause, as when the robot was lost


class Ending:
    """The count ends once new tags have dried up and the RF map covers the fixtures, or new tags are long gone.

    A policy with an agenda goes on until that is finished, for as long as it sweeps anything.
    """

    def __init__(
        self,
        senses: Senses,
        masks: Masks,
        navigation: NavigationSettings,
        settings: LearningSettings,
        agenda: Agenda | None = None,
    ) -> None:
        self.senses, self._masks, self._agenda = senses, masks, agenda
        self._navigation, self._settings = navigation, settings
        self._least_m = senses.robot.radius + navigation.margin_m
        self._dose = GAP_SHARE * navigation.required_dose
        self._time, self._tags = math.inf, 0
        self._quiet_s = self._down_s = self._looked_s = 0.0

    def reason(self, frame: Frame, position: Floats) -> str | None:
        """Why the count ends with this frame, if it does."""
        elapsed, self._time = min(max(frame.time - self._time, 0.0), _PAUSE_S), frame.time
        if frame.polled == ():
            self._down_s += elapsed
            return "the reader stayed down" if self._down_s > self._navigation.reader_wait_s else None
        self._quiet_s, self._down_s = self._quiet_s + elapsed, 0.0
        if len(self.senses.tags) > self._tags:
            self._tags, self._quiet_s, self._looked_s = len(self.senses.tags), 0.0, 0.0
        if self._quiet_s >= max(self._settings.quiet_s, self._looked_s + _LOOK_EVERY_S):
            self._looked_s = self._quiet_s
            if self._agenda is not None and self._agenda.finished:
                return "no new tags, and every face is swept or given up"
            if self._agenda is None and self._fixtures_are_swept(position):
                return "no new tags, and the free-standing fixtures in sight are swept"
        if min(self._quiet_s, self._agenda.idle_s if self._agenda else math.inf) >= self._settings.patience_s:
            return f"no new tag for {self._settings.patience_s:g} s, though the shop is not all swept"
        return None

    def gaps(self, position: Floats) -> list[Gap]:
        """All that is not swept, outer walls and the edge of the unexplored included."""
        if (roadmap := self._roadmap(position)) is None:
            return []
        return find_gaps(roadmap, self.senses.rf, self._dose, lambda cells: np.full(len(cells), "not covered", object))

    def _fixtures_are_swept(self, position: Floats) -> bool:
        if (roadmap := self._roadmap(position)) is None:
            return False
        cells = faces(roadmap.flags, roadmap.cells)
        cells = cells[kinds_of(cells, roadmap.flags) == FIXTURE] + roadmap.origin
        unswept = self.senses.rf.dose.at(cells) < self._dose
        return len(unswept) > 0 and bool(unswept.mean() <= _UNSWEPT_MAX)

    def _roadmap(self, position: Floats) -> Roadmap | None:
        return Roadmap.of(self.senses.spatial, self._masks, self._least_m, position)
