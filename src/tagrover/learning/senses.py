"""The two maps of Wu et al., section III-A. Training and driving both see the world through these."""

import math

import numpy as np

from tagrover.geometry import Ints
from tagrover.navigation._floor import TRAIL
from tagrover.navigation.masks import Masks
from tagrover.navigation.rf_map import RfMap
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.spatial_map import SpatialMap
from tagrover.navigation.survey import FIXTURE, faces, kinds_of
from tagrover.sensors.reader import ReaderModel
from tagrover.world import Estimate, Frame, OccupancyGrid, Robot, Scan, State

_USUAL_SPEED = 0.5
_PAUSE_S = 1.0


class Senses:
    """All that a learned policy keeps of its frames."""

    def __init__(
        self,
        robot: Robot,
        grid: OccupancyGrid | None = None,
        masks: Masks | None = None,
        model: ReaderModel | None = None,
    ) -> None:
        self.robot, self.masks = robot, masks or Masks(robot, NavigationSettings())
        self.spatial = SpatialMap(grid, self.masks.keep_out)
        self.rf = RfMap(robot, self.spatial, model)
        self.tags: set[int] = set()
        self.scans: dict[str, Scan] = {}  # the latest of each lidar
        self.tempo = 1.0  # how fast patience wears: less where the robot may only go slowly
        self._decided = -math.inf

    def take_in(self, frame: Frame, estimate: Estimate, decide_s: float) -> bool:
        """For every frame. Says whether a decision is due."""
        tracking = estimate.state == State.TRACKING
        if frame.bumped and tracking:
            self.spatial.mark_bump_ahead(estimate.map_from_base, self.robot.radius)
        self.spatial.update(frame, estimate)
        self.rf.update(frame, estimate)
        self.scans.update((scan.lidar, scan) for scan in frame.scans)
        self.tags.update(frame.reads.tag.tolist())
        if due := tracking and frame.time - self._decided >= 0.98 * decide_s:
            self._decided = frame.time
            self.tempo = min(self.masks.speed_limit(estimate.map_from_base) / _USUAL_SPEED, 1.0)
        return due

    def faces(self, told_apart: bool = True) -> tuple[Ints, Ints]:
        """The cells that border the floor which the robot has driven on, and their kinds, or else all FIXTURE."""
        origin, flags = self.spatial.snapshot()
        cells = faces(flags, np.column_stack(np.divmod(np.flatnonzero(flags & TRAIL), flags.shape[1])[::-1]))
        return cells + origin, kinds_of(cells, flags) if told_apart else np.full(len(cells), FIXTURE)


def seconds_between(earlier: float, later: float) -> float:
    """A pause, as when the robot was lost, counts only briefly."""
    return min(max(later - earlier, 0.0), _PAUSE_S)
