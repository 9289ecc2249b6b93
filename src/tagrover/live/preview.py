"""Roughly where the tags are, while the count goes on."""

import numpy as np

from tagrover.geometry import Floats, transform_points
from tagrover.stock.viewpoints import antenna_numbers
from tagrover.world import Frame, Robot

_AHEAD_M = 0.75


class Preview:
    """Each tag lies a little ahead of the antenna that heard it loudest. Memory grows with tags, not with reads."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        aims = [[*transform_points(each.base_from_sensor, np.array([_AHEAD_M, 0])), each.z] for each in robot.antennas]
        self._aims = np.array(aims).reshape(-1, 3)
        self._sums = np.zeros((0, 4))  # of weighted positions, and of weights

    def add(self, frame: Frame) -> None:
        if frame.map_from_base is None or not len(reads := frame.reads) or not len(self._aims):
            return
        if len(reads.epcs) > len(self._sums):
            self._sums = np.pad(self._sums, ((0, len(reads.epcs)), (0, 0)))
        aims = np.column_stack([transform_points(frame.map_from_base, self._aims[:, :2]), self._aims[:, 2]])
        antennas = antenna_numbers(self._robot, reads.port)
        weights = 10.0 ** (np.nan_to_num(reads.rssi_dbm, nan=-60).astype(float) / 5) * (antennas >= 0)
        np.add.at(self._sums, reads.tag, np.column_stack([aims[antennas] * weights[:, None], weights]))

    def positions(self) -> Floats:
        sums = self._sums[self._sums[:, 3] > 0]
        return sums[:, :3] / sums[:, 3:]
