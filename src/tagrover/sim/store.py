"""A shop: its fixtures, its goods, and the robot that counts them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from tagrover.geometry import Floats, Pose
from tagrover.sim.fixtures import Fixture, outline_points
from tagrover.sim.floor import Floor
from tagrover.sim.goods import Goods
from tagrover.world import FREE, OCCUPIED, UNKNOWN, EpcIndex, OccupancyGrid, Robot, TagMap

MAP_RESOLUTION = 0.05


def side_reading_robot(heights: Sequence[float] = (1.1,), radius: float = 0.25) -> Robot:
    """A robot with a 360° lidar, and an antenna to the left and to the right at each height."""
    mounts = [(z, side) for z in heights for side in (1, -1)]
    antennas = [
        {"port": port, "y": 0.6 * radius * side, "z": z, "yaw_deg": 90 * side}
        for port, (z, side) in enumerate(mounts, 1)
    ]
    return Robot.parse({"radius": radius, "lidars": [{}], "antennas": antennas})


@dataclass(frozen=True, eq=False)
class Store:
    """Change one with `dataclasses.replace`."""

    fixtures: Sequence[Fixture]
    goods: Goods
    start: Pose
    robot: Robot = field(default_factory=side_reading_robot)
    name: str = "custom"
    step_limit: int = 5000
    plan: OccupancyGrid | None = None  # the map, where it is not drawn from the fixtures as they now stand

    @cached_property
    def seen(self) -> Floats:
        return np.vstack([np.empty((0, 5)), *(fixture.seen for fixture in self.fixtures)])

    @cached_property
    def solids(self) -> Floats:
        return np.vstack([np.empty((0, 5)), *(fixture.solid for fixture in self.fixtures)])

    @cached_property
    def floor(self) -> Floor:
        return Floor(self.solids, np.asarray(self.start, float), self.robot.radius)

    @cached_property
    def tags(self) -> TagMap:
        """The goods, as a perfect survey would list them."""
        goods = self.goods
        return TagMap(EpcIndex(goods.epc.tolist()), goods.position, np.zeros(len(goods)), goods.yaw)

    @cached_property
    def grid(self) -> OccupancyGrid:
        """What a lidar mapped before any fixture moved."""
        if self.plan is not None:
            return self.plan
        outline = outline_points(self.seen, MAP_RESOLUTION / 3)
        # Walls at round coordinates run through the middle of their cells.
        corner = np.floor(self.floor.corner / MAP_RESOLUTION) * MAP_RESOLUTION - MAP_RESOLUTION / 2
        columns, rows = ((np.vstack([outline, self.start[:2]]) - corner) / MAP_RESOLUTION).astype(int).T
        open_space = np.ones((rows.max() + 11, columns.max() + 11), bool)
        open_space[rows[:-1], columns[:-1]] = False
        labels = ndimage.label(open_space)[0]
        cells = np.select([~open_space, labels == labels[rows[-1], columns[-1]]], [OCCUPIED, FREE], UNKNOWN)
        return OccupancyGrid(cells.astype(np.int8), MAP_RESOLUTION, np.r_[corner, 0.0])
