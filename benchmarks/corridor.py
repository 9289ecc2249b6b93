"""The featureless ring corridor of Bukhori and Ismail (2017), and one trial of their experiment in it."""

import copy
import dataclasses
import itertools
import math
from functools import cache

import numpy as np

from tagrover.geometry import between, compose
from tagrover.localization.detectors import PAPER_DETECTORS, make_detector
from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.scan_map import ScanMap
from tagrover.localization.settings import LocalizationSettings
from tagrover.sensors.raycast import RayCaster
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.tags import TagSensor
from tagrover.sim.fixtures import rectangle, walls
from tagrover.sim.goods import Goods
from tagrover.sim.radio import Radio
from tagrover.sim.store import Store, side_reading_robot
from tagrover.world import FREE, OCCUPIED, UNKNOWN, Frame, OccupancyGrid, Robot, Scan

LENGTH, BREADTH, WIDTH = 30.0, 20.0, 3.0
STEP_M, STEP_S = 0.2, 0.5
ANGLES = np.radians(np.linspace(-60, 60, 60))
RANGE_SIGMA = math.sqrt(0.2)
RANGE_MAX = {"large": 7.0, "small": 2.0}
ODOMETRY_SIGMAS = 0.01, 0.002, 0.01  # of a step: forward, left, turn
SMALL_M = 2.0
LARGE_M, LARGE_CHANGE_M = 8.0, 2.0  # at least this far, to where the ranges differ by this root mean square
NAMES = (*PAPER_DETECTORS, "default")

_RADIUS = WIDTH / 2
_STRAIGHTS = LENGTH - 2 * WIDTH, BREADTH - 2 * WIDTH
_BEND = _RADIUS * math.pi / 2
LAP_M = 2 * sum(_STRAIGHTS) + 4 * _BEND
STEPS = int(LAP_M / STEP_M)


def route(distance):
    """The pose after driving so far clockwise along the middle of the corridor, from the top left."""
    pose, left = np.array([WIDTH, BREADTH - _RADIUS, 0.0]), distance % LAP_M
    for straight in _STRAIGHTS * 2:
        ahead, turn = min(max(left, 0), straight), np.clip(left - straight, 0, _BEND) / _RADIUS
        pose = compose(pose, np.array([ahead + _RADIUS * np.sin(turn), _RADIUS * (np.cos(turn) - 1), -turn]))
        left -= straight + _BEND
    return pose


LAP = np.array([route(step * STEP_M) for step in range(STEPS + 1)])
AHEAD = np.array([route(step * STEP_M + SMALL_M) for step in range(STEPS + 1)])


@cache
def ring(resolution=0.05, wall=0.1):
    """The grid, and its tables for the localizer and for the simulated lidar."""
    x, y = (np.arange(-wall + resolution / 2, size + wall, resolution) for size in (LENGTH, BREADTH))
    depth = np.minimum(np.minimum(x, LENGTH - x), np.minimum(y, BREADTH - y)[:, None])
    cells = np.select([depth < 0, depth < WIDTH, depth < WIDTH + wall], [OCCUPIED, FREE, OCCUPIED], UNKNOWN)
    grid = OccupancyGrid(cells.astype(np.int8), resolution, np.array([-wall, -wall, 0]))
    return grid, ScanMap(grid), RayCaster(grid)


class Panel:
    """Lets all nine detectors score each step, and never raises an alarm itself."""

    threshold, reason = math.inf, ""

    def __init__(self, publish):
        self._publish = publish  # a function, so that every copy of the filter reports to the same place
        self._detectors = [*(make(math.inf) for make in PAPER_DETECTORS.values()), make_detector("default")]

    def __deepcopy__(self, memo):
        twin = copy.copy(self)
        twin._detectors = [*self._detectors[:-1], copy.deepcopy(self._detectors[-1])]  # only ours has a memory
        return twin

    def score(self, evidence):
        self._publish([detector.score(evidence) for detector in self._detectors])
        return 0.0


class Corridor:
    """One scenario, "large" or "small"."""

    def __init__(self, scale):
        self.scale, self.range_max = scale, RANGE_MAX[scale]
        self.grid, self.scan_map, self._caster = ring()

    def localizer(self, particles, seed, detector):
        return MonteCarloLocalizer(
            self.scan_map, Robot(), LAP[0], LocalizationSettings(particles=particles), seed, detector
        )

    def sense(self, time, map_from_base, odom_from_base, rng):
        ranges = rng.normal(self._caster.cast(map_from_base, ANGLES, self.range_max), RANGE_SIGMA)
        ranges = np.where(ranges < self.range_max, np.maximum(ranges, 0.01), np.inf).astype(np.float32)
        return Frame(time, odom_from_base, scans=(Scan(ranges, ANGLES[0], ANGLES[1] - ANGLES[0], self.range_max),))

    def true_ranges(self, poses):
        return np.minimum(self._caster.cast(poses, ANGLES, self.range_max), self.range_max)

    def destinations(self, rng):
        """Where the robot finds itself at each step of the lap, if that is when it is kidnapped."""
        if self.scale == "small":
            return AHEAD
        places = rng.uniform([0, 0, -np.pi], [LENGTH, BREADTH, np.pi], (3000, 3))
        depth = np.minimum(places[:, :2], [LENGTH, BREADTH] - places[:, :2]).min(axis=1)
        places = places[abs(depth - _RADIUS) < _RADIUS - 0.5]  # the robot is 1 m wide
        views, chosen = self.true_ranges(places), []
        for pose, view in zip(LAP, self.true_ranges(LAP), strict=True):
            far = np.hypot(*(places - pose)[:, :2].T) >= LARGE_M
            chosen.append(rng.choice(places[far & (np.mean((views - view) ** 2, axis=1) >= LARGE_CHANGE_M**2)]))
        return np.array(chosen)

    def invisible(self):
        """For each step, whether a small kidnapping leaves every noise-free range as it would have been."""
        return (abs(self.true_ranges(AHEAD) - self.true_ranges(LAP)).max(axis=1) < 0.001)[1:]

    def trial(self, particles, seed):
        """Scores of shape (2, STEPS, detectors): at each step of a clean lap, and had that step been a kidnapping.

        A kidnapping branches from a copy of the clean lap's filter. A step that the filter did not score is NaN.
        """
        rng, latest = np.random.default_rng([seed, int(self.range_max)]), []
        localizer = self.localizer(particles, seed, Panel(lambda scores: latest.append(scores)))
        destinations, odometry = self.destinations(rng), np.zeros(3)
        localizer.update(self.sense(0.0, LAP[0], odometry, rng))
        scores = np.full((2, STEPS, len(NAMES)), np.nan)
        for step in range(1, STEPS + 1):
            odometry = compose(odometry, rng.normal(between(LAP[step - 1], LAP[step]), ODOMETRY_SIGMAS))
            for kidnapped, (branch, pose) in enumerate(
                [(localizer, LAP[step]), (copy.copy(localizer), destinations[step])]
            ):
                latest.clear()
                branch.update(self.sense(step * STEP_S, pose, odometry, rng))
                if latest:
                    scores[kidnapped, step - 1] = latest[-1]
        return scores


class TaggedCorridor(Corridor):
    """The small-scale scenario with a surveyed tag every 1 to 2 m of wall, and an antenna to each side of the robot.

    Reads come from the simulator's link budget; the filter has the generic reader model, with no calibration.
    """

    def __init__(self):
        super().__init__("small")
        self._robot = side_reading_robot()
        self._model = ReaderModel.generic(self._robot.antennas)

    def trial(self, particles, seed):
        rng = np.random.default_rng(seed)
        outer, inner = rectangle(0, 0, LENGTH, BREADTH), rectangle(WIDTH, WIDTH, LENGTH - WIDTH, BREADTH - WIDTH)
        x, y, yaw = np.vstack([_along_wall(outer, rng), _along_wall(inner[::-1], rng)]).T
        goods = Goods.at(np.column_stack([x, y, rng.uniform(0.8, 1.4, len(x))]), rng, yaw)
        self._store = Store([walls(outer), walls(inner)], goods, LAP[0], self._robot)
        self._radio, self._radio_clock = Radio(self._store, rng), itertools.count(0.0, STEP_S)
        return super().trial(particles, seed)

    def localizer(self, particles, seed, detector):
        settings, tags = (
            LocalizationSettings(particles=particles),
            TagSensor(self._model, self._store.tags, self._robot, seed),
        )
        return MonteCarloLocalizer(self.scan_map, self._robot, LAP[0], settings, seed, detector, tags)

    def sense(self, time, map_from_base, odom_from_base, rng):
        """The reads are those of the step that ends here. One reader serves all branches, so it has its own clock."""
        before, start = compose(map_from_base, np.array([-STEP_M, 0, 0])), next(self._radio_clock)
        move = np.r_[before, (map_from_base - before)[:2], 0.0]
        reads, rows = self._radio.listen(move, start, STEP_S, np.empty((0, 5)), time - STEP_S - start)
        # The reader numbers EPCs as it meets them, which a copied filter would fall behind on.
        reads = dataclasses.replace(reads, epcs=self._store.tags.epcs, tag=rows.astype(np.int32))
        frame = super().sense(time, map_from_base, odom_from_base, rng)
        return dataclasses.replace(frame, reads=reads, polled=self._radio.ports)


@cache
def scenario(name):
    return TaggedCorridor() if name == "tagged-small" else Corridor(name)


def _along_wall(corners, rng):
    """Poses 1 to 2 m apart that face to the left of a closed wall, and stand 5 cm off it."""
    corners = np.vstack([corners, corners[0]])
    sides = np.diff(corners, axis=0)
    reached = np.r_[0, np.hypot(*sides.T).cumsum()]
    at = rng.uniform(1, 2, int(reached[-1])).cumsum()
    at = at[at < reached[-1]]
    facing = np.arctan2(sides[:, 0], -sides[:, 1])[np.searchsorted(reached, at) - 1]
    on_wall = np.column_stack([np.interp(at, reached, corners[:, 0]), np.interp(at, reached, corners[:, 1]), facing])
    return compose(on_wall, np.array([0.05, 0, 0]))
