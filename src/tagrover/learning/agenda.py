"""Which faces a polar policy is shown as still to sweep."""

import math
from typing import NamedTuple

import numpy as np

from tagrover.geometry import Floats, Ints, Mask
from tagrover.learning.senses import Senses, seconds_between
from tagrover.navigation._floor import SEEN, SOLID
from tagrover.navigation._radio import open_length
from tagrover.navigation.layer import CELL_M, Layer, cells_of, middles_of
from tagrover.navigation.survey import ENOUGH, FIXTURE, FRONTIER, PATCH, WALL

_FACES_EVERY_S = 1.15
_DITHER_S, _GIVE_UP_S = 6.0, 12.0
_NEARER_M, _FOCUS_M, _GRAZING_M = 0.3, 1.5, 0.4


class Round(NamedTuple):
    kind: int  # faces of this kind and the earlier ones
    doses: float  # their goal, in required doses
    tries: int  # a face that was given up so often is left out


ROUNDS = Round(FIXTURE, 1, 1), Round(FIXTURE, 2, 1), Round(FRONTIER, 1, 1), Round(FIXTURE, 1, 2), Round(WALL, 1, 1)
_OVERTIME = tuple(Round(FIXTURE, 2 * n, n) for n in range(2, 20))  # for a drive that goes on after the count


class Agenda:
    """The faces that are short of the goal in the first round that has any. It says what, and never which way.

    When no face gets swept and the robot comes no nearer to one, only the nearest faces in sight are shown. When that
    does not help either, they are given up.
    """

    def __init__(self, senses: Senses, required: float) -> None:
        self._senses, self._rf, self._required = senses, senses.rf, required
        self.cells: Ints = np.empty((0, 2), np.int64)
        self.need: Floats = np.empty(0)  # the share of the goal that each lacks
        self.goal, self.round = required, 0
        self.idle_s = 0.0  # since a face was last swept
        self._time = math.inf
        self._faces: Ints = self.cells
        self._kinds: Ints = np.empty(0, np.int64)
        self._faces_time = -math.inf
        self._given_up = Layer(np.uint8)  # by patch
        self._focus: Floats | None = None
        self._nearest_m, self._stalled_s = math.inf, 0.0

    @property
    def finished(self) -> bool:
        return self.round >= len(ROUNDS)

    def update(self, time: float, position: Floats) -> None:
        elapsed, self._time = self._senses.tempo * seconds_between(self._time, time), time
        self._stalled_s, self.idle_s = self._stalled_s + elapsed, self.idle_s + elapsed
        if len(self.cells):
            self._watch_progress(position)
        if time - self._faces_time >= _FACES_EVERY_S:
            self._faces_time = time
            self._faces, self._kinds = self._senses.faces(told_apart=not self._senses.spatial.given)
        dose = self._rf.dose.at(self._faces)
        shown = self._short_of_goal(dose)
        if self._focus is not None:
            if (close := shown & (np.hypot(*(middles_of(self._faces) - self._focus).T) < _FOCUS_M)).any():
                shown = close
            else:
                self._start_afresh(None)
        self.cells, self.need = self._faces[shown], 1 - dose[shown] / self.goal

    def _short_of_goal(self, dose: Floats) -> Mask:
        given_up = self._given_up.at(self._faces // PATCH)
        for number, (kind, doses, tries) in enumerate(ROUNDS + _OVERTIME):
            self.round, self.goal = number, doses * self._required
            if (short := (self._kinds <= kind) & (dose < ENOUGH * self.goal) & (given_up < tries)).any():
                break
        return short

    def _watch_progress(self, position: Floats) -> None:
        away = np.hypot(*(middles_of(self.cells) - position).T)
        if (self._rf.dose.at(self.cells) >= ENOUGH * self.goal).any():
            self.idle_s = 0.0
            self._start_afresh(self._focus)
        elif away.min() < self._nearest_m - _NEARER_M:
            self._nearest_m, self._stalled_s = away.min(), 0.0
        elif self._focus is None and self._stalled_s > _DITHER_S:
            self._start_afresh(middles_of(self._nearest_in_sight(self.cells[np.argsort(away)], position)))
        elif self._stalled_s > _GIVE_UP_S:
            self._given_up.add(np.unique(self.cells // PATCH, axis=0), 1)
            self._start_afresh(None)

    def _start_afresh(self, focus: Floats | None) -> None:
        self._focus, self._nearest_m, self._stalled_s = focus, math.inf, 0.0

    def _nearest_in_sight(self, nearest_first: Ints, position: Floats) -> Ints:
        """Or the nearest of all, if none is."""
        origin, flags = self._senses.spatial.snapshot()
        blocked, here = flags & (SEEN | SOLID) != SEEN, cells_of(position)
        x, y = (here - origin + 0.5).tolist()
        for cell in nearest_first[:: 1 + len(nearest_first) // 2000]:
            across, up = (cell - here).tolist()
            length = max(math.hypot(across, up), 1.0)
            if open_length(blocked, x, y, across / length, up / length, length) > length - _GRAZING_M / CELL_M:
                return cell
        return nearest_first[0]
