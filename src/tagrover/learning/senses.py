"""The two maps of Wu et al., section III-A. Training and driving both see the world through these."""

import math

from tagrover.navigation.rf_map import RfMap
from tagrover.navigation.spatial_map import SpatialMap
from tagrover.sensors.reader import ReaderModel
from tagrover.world import Estimate, Frame, OccupancyGrid, Robot, Scan, State


class Senses:
    """All that a learned policy keeps of its frames."""

    def __init__(
        self,
        robot: Robot,
        grid: OccupancyGrid | None = None,
        keep_out: OccupancyGrid | None = None,
        model: ReaderModel | None = None,
    ) -> None:
        self.robot, self.spatial = robot, SpatialMap(grid, keep_out)
        self.rf = RfMap(robot, self.spatial, model)
        self.tags: set[int] = set()
        self.scans: dict[str, Scan] = {}  # the latest of each lidar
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
        return due
