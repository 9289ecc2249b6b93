"""When a learned policy's count is over. Its action cannot say so."""

import math

from tagrover.learning.agenda import Agenda
from tagrover.learning.senses import Senses, seconds_between
from tagrover.learning.settings import LearningSettings
from tagrover.navigation.gaps import GAP_SHARE, Gap, find_gaps
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.survey import FIXTURE
from tagrover.world import Frame

_UNSWEPT_MAX = 0.02  # the share of the fixtures' faces that may be left
_LOOK_EVERY_S = 5.0


class Ending:
    """The count ends once new tags have dried up and the RF map covers the fixtures, or new tags are long gone.

    A policy with an agenda goes on until that is finished, for as long as it sweeps anything.
    """

    def __init__(
        self,
        senses: Senses,
        navigation: NavigationSettings,
        settings: LearningSettings,
        agenda: Agenda | None = None,
    ) -> None:
        self.senses, self._agenda = senses, agenda
        self._navigation, self._settings = navigation, settings
        self._time, self._tags = math.inf, 0
        self._quiet_s = self._down_s = self._looked_s = 0.0

    def reason(self, frame: Frame) -> str | None:
        """Why the count ends with this frame, if it does."""
        elapsed, self._time = seconds_between(self._time, frame.time), frame.time
        if frame.polled == ():
            self._down_s += elapsed
            return "the reader stayed down" if self._down_s > self._navigation.reader_wait_s else None
        self._quiet_s, self._down_s = self._quiet_s + self.senses.tempo * elapsed, 0.0
        if len(self.senses.tags) > self._tags:
            self._tags, self._quiet_s, self._looked_s = len(self.senses.tags), 0.0, 0.0
        if self._quiet_s >= max(self._settings.quiet_s, self._looked_s + _LOOK_EVERY_S):
            self._looked_s = self._quiet_s
            if self._agenda is not None and self._agenda.finished:
                return "no new tags, and every face is swept or given up"
            if self._agenda is None and self._fixtures_are_swept():
                return "no new tags, and the free-standing fixtures in sight are swept"
        if min(self._quiet_s, self._agenda.idle_s if self._agenda else math.inf) >= self._settings.patience_s:
            return "no new tag for too long, though the shop is not all swept"
        return None

    def gaps(self) -> list[Gap]:
        """All that is not swept, outer walls and the edge of the unexplored included."""
        cells, _ = self.senses.faces(told_apart=False)
        return find_gaps(cells, self.senses.rf, self._navigation.required_dose)

    def _fixtures_are_swept(self) -> bool:
        cells, kinds = self.senses.faces()
        unswept = self.senses.rf.dose.at(cells[kinds == FIXTURE]) < GAP_SHARE * self._navigation.required_dose
        return len(unswept) > 0 and bool(unswept.mean() <= _UNSWEPT_MAX)
