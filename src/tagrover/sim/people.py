"""Shoppers, and onlookers who crowd round the robot."""

import math

import numpy as np

from tagrover.geometry import Floats, Pose
from tagrover.sim._people import walk
from tagrover.sim.floor import SPACING, Floor

RADIUS = 0.2
_FORESIGHT_S = 0.8


class People:
    """They walk to a goal and stand there. They cut across the robot's way, but not where it will be in 0.8 s.

    Nobody steps aside for the robot, and they come right up to one that stands still.
    """

    def __init__(self, discs: Floats, onlookers: int, floor: Floor, rng: np.random.Generator) -> None:
        """`discs` are shapes, which are placed here and kept up to date. The first `onlookers` follow the robot."""
        self.discs, self._onlookers, self._floor, self._rng = discs, onlookers, floor, rng
        distance = np.hypot(*(floor.places - floor.start).T)
        apart = distance >= min(floor.radius + RADIUS + 0.3, distance.max())
        by_distance = floor.places[apart][np.argsort(distance[apart])]
        for i, disc in enumerate(discs):
            disc[:] = *np.tile(rng.choice(by_distance[: 600 if i < onlookers else None]), 2), RADIUS
        self._goals = discs[:, :2].copy()
        self._speeds = rng.uniform(0.6, 1.4, len(discs))
        self._patience = np.zeros(len(discs))
        self._around_robot = np.zeros((onlookers, 2))

    def step(self, map_from_base: Pose, speed: float, duration: float) -> None:
        rng, (x, y, yaw) = self._rng, map_from_base.tolist()
        self._patience -= duration
        for i in np.flatnonzero(self._patience <= 0):
            self._patience[i] = rng.uniform(4, 15)
            bearing = rng.uniform(-np.pi, np.pi)
            direction = np.array([math.cos(bearing), math.sin(bearing)])
            if i < self._onlookers:
                self._around_robot[i] = direction * (self._floor.radius + rng.uniform(0.5, 1.3))
            elif rng.random() < 1 / 3:  # or they would seldom meet it in a large shop
                self._goals[i] = map_from_base[:2] + direction * rng.uniform(0, 3)
            else:
                self._goals[i] = self.discs[i, :2] + direction * rng.uniform(2, 10)
        self._goals[: self._onlookers] = map_from_base[:2] + self._around_robot
        floor, ahead = self._floor, speed * _FORESIGHT_S
        robot = np.array([x, y, ahead * math.cos(yaw), ahead * math.sin(yaw)])
        left, bottom = floor.corner
        strides = self._speeds * duration
        walk(self.discs, self._goals, strides, floor.clearance, left, bottom, SPACING, robot, floor.radius)
