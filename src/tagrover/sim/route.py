"""Driving a fixed route, as an operator who watches the robot would."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from tagrover.geometry import Floats, between
from tagrover.sim.simulator import Simulator, Truth
from tagrover.sim.store import Store
from tagrover.world import Command, Frame

_LOOK_AHEAD_M = 0.35
_ARRIVED_M = 0.1
_PATIENCE_S = 60.0


def drive_route(simulator: Simulator, route: ArrayLike, speed: float | None = None) -> Iterator[tuple[Frame, Truth]]:
    """The current frame and each later one, along straight lines through (n, 2) points.

    It steers by the true pose, so it makes recordings and is no policy. It waits for people. After a kidnapping it
    drives back to the route; where it gets no further for a minute, it ends.
    """
    robot, step_s = simulator.store.robot, simulator.settings.step_s
    ahead = _densified(np.vstack([simulator.truth.map_from_base[:2], np.asarray(route, float)[:, :2]]))
    waited = 0.0
    yield simulator.frame, simulator.truth
    while waited < _PATIENCE_S:
        pose = simulator.truth.map_from_base
        while len(ahead) > 1 and math.dist(pose[:2], ahead[0]) < _LOOK_AHEAD_M:
            ahead, waited = ahead[1:], 0.0
        forward, left, _ = between(pose, np.array([*ahead[0], 0.0]))
        if len(ahead) == 1 and math.hypot(forward, left) < _ARRIVED_M:
            return
        bearing = math.atan2(left, forward)
        linear = (speed or robot.speed_max) * max(1 - abs(bearing) / 0.8, 0.0)
        if len(people := simulator.people):
            forward, left, _ = between(pose, np.c_[people, np.zeros(len(people))]).T
            linear *= not np.any((forward > 0) & (forward < robot.radius + 0.5) & (abs(left) < robot.radius + 0.22))
        was_kidnapped = simulator.truth.kidnapped
        yield simulator.step(Command(linear, min(2.5, 1 / step_s) * bearing))
        waited += step_s
        if was_kidnapped and not simulator.truth.kidnapped:
            ahead = np.vstack([simulator.store.floor.path(simulator.truth.map_from_base, ahead[0]), ahead])


def route_through(store: Store, stops: ArrayLike) -> Floats:
    """From the start round the fixtures to the reachable point nearest each of (n, 2) stops in turn."""
    legs: list[Floats] = [np.asarray(store.start)[None, :2]]
    for stop in np.asarray(stops, float):
        legs.append(store.floor.path(legs[-1][-1], stop))
    return np.vstack(legs)


def survey_route(store: Store, within: float = 0.8) -> Floats:
    """A route that passes `within` so many metres of the reachable point in front of each of the goods, and returns."""
    floor = store.floor
    roomy = floor.reachable & (floor.clearance > floor.radius + 0.4)
    places = floor.points(roomy) if roomy.any() else floor.places
    stops = places[np.unique(KDTree(places).query(store.goods.position[:, :2])[1])]
    legs: list[Floats] = [np.asarray(store.start)[None, :2]]
    while len(stops):
        here = legs[-1][-1]
        # The nearest as the crow flies may lie behind a shelf, so prefer one in plain sight.
        distance = np.hypot(*(stops - here).T)
        near = np.argsort(distance)[:200]
        lines = here + np.linspace(0, 1, 30)[:, None, None] * (stops[near] - here)
        hidden = ~floor.reachable[floor.index(lines.reshape(-1, 2))].reshape(30, -1).all(axis=0)
        legs.append(floor.path(here, stops[near[np.argmin(distance[near] + 8 * hidden)]]))
        stops = stops[KDTree(legs[-1]).query(stops)[0] > within]
    return np.vstack([*legs, floor.path(legs[-1][-1], legs[0][0])])


def _densified(points: Floats) -> Floats:
    way = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    along = np.linspace(0, way[-1], int(way[-1] / 0.05) + 2)
    return np.c_[np.interp(along, way, points[:, 0]), np.interp(along, way, points[:, 1])]
