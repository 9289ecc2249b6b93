"""An occupancy grid, prepared for the questions that a localizer asks about a scan."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tagrover.geometry import Floats, Ints, Pose, transform_points
from tagrover.localization import _agreement
from tagrover.localization.matching import match_scan, scan_fit
from tagrover.localization.search import MapSearch, distinct
from tagrover.sensors.beams import Beams, thin
from tagrover.sensors.raycast import RayCaster
from tagrover.sensors.surfaces import Surfaces
from tagrover.world import UNKNOWN, Estimate, Event, OccupancyGrid, State

_MATCH_SIGMA_M, _FIT_SIGMA_M = 0.06, 0.08
_MATCH_BEAMS, _CHECK_BEAMS, _GLANCE_BEAMS = 128, 64, 48
_CANDIDATES = 250
_ROUGH = np.diag([0.3, 0.3, 0.15]) ** 2

Doubt = Callable[[Pose], Floats]
"""What other senses hold against each of (n, 3) poses, on the scale of `Places.agreement`."""


class Places(NamedTuple):
    """Poses that a scan was matched at."""

    poses: Pose  # (n, 3)
    covariances: Floats
    fit: Floats  # the share of the scan that lies on a surface of the map
    crossing: Floats  # the share that went through one
    unmapped: Floats  # the share that ended where the map knows nothing

    @property
    def agreement(self) -> Floats:
        """A person can cut a beam short but cannot let it through a wall, so that counts against a place twice."""
        return self.fit - self.crossing

    def estimate(self, time: float, state: State, reason: str, events: tuple[Event, ...] = ()) -> Estimate:
        """At the first place."""
        return Estimate(time, self.poses[0], self.covariances[0], state, reason, self.fit[0], events)

    def pick(self, rows: Ints | slice) -> "Places":
        return Places._make(column[rows] for column in self)

    def ranked(self, limit: int, doubt: Doubt | None = None) -> "Places":
        """The best `limit` distinct ones, best first."""
        order = np.argsort((doubt(self.poses) if doubt else 0) - self.agreement, kind="stable")
        return self.pick(order[distinct(self.poses[order], limit)])


class ScanMap:
    """Holds tables only, so any number of localizers can share one. `noise` is a lidar's, in metres."""

    def __init__(self, grid: OccupancyGrid) -> None:
        self.grid = grid
        self.surfaces = Surfaces.of(grid)
        self.caster = RayCaster(grid)
        near_surface = self.surfaces.tabulate(lambda distance: distance < 0.15, reach_m=0.4)[1:-1, 1:-1]
        self._unexplored = (grid.cells == UNKNOWN) & (near_surface == 0)
        self._blur = 0.4 * max(grid.resolution - 0.05, 0)  # what a coarse map adds to any lidar's noise

    @cached_property
    def _search(self) -> MapSearch:
        return MapSearch(self.grid)

    def match(self, beams: Beams, noise: float, guesses: Pose, covariance: Floats, reach: float = 0.0) -> Places:
        """The best pose near each of (n, 3) guesses."""
        sigma = math.hypot(_MATCH_SIGMA_M, noise, self._blur)
        matched = match_scan(self.surfaces, thin(beams.hits, _MATCH_BEAMS), guesses, covariance, sigma, reach)
        return self._check(beams.thinned(_CHECK_BEAMS), noise, *matched)

    def match_best(self, beams: Beams, noise: float, guesses: Pose, count: int, doubt: Doubt | None = None) -> Places:
        """The best `count` distinct places that rough guesses lead to: a glance at each, then a closer look."""
        few, sigma = beams.thinned(_GLANCE_BEAMS), math.hypot(_MATCH_SIGMA_M, noise, self._blur)
        glanced = self._check(few, noise, *match_scan(self.surfaces, few.hits, guesses, _ROUGH, sigma, reach=0.2))
        return self.match(beams, noise, glanced.ranked(count, doubt).poses, _ROUGH).ranked(count)

    def agreement(self, beams: Beams, noise: float, map_from_base: Pose) -> float:
        """Of a scan at just that pose, with no matching."""
        return self._check(beams.thinned(_CHECK_BEAMS), noise, map_from_base[None], _ROUGH[None]).agreement[0]

    def without_unmapped(self, beams: Beams, map_from_base: Pose) -> Beams:
        """Less the hits that end, from one pose, where the map knows nothing."""
        hits = beams.hits
        ends = transform_points(map_from_base, (hits[:2] + hits[4] * hits[2:4]).T)
        column, row = np.clip(self.grid.to_cells(ends), 0, np.array(self.grid.cells.shape[::-1]) - 1).astype(int).T
        return beams._replace(hits=hits.compress(~self._unexplored[row, column], axis=1))

    def candidates(self, beams: Beams) -> Pose:
        """Rough guesses from a search of the whole map."""
        return self._search.candidates(beams.hits, _CANDIDATES)

    def _check(self, beams: Beams, noise: float, poses: Pose, covariances: Floats) -> Places:
        sigma = math.hypot(_FIT_SIGMA_M, noise, self._blur)
        ranges = self.caster.cast_rays(poses, _agreement.flanks(*beams, sigma))
        fit = scan_fit(self.surfaces, beams.hits, poses, sigma)
        frame = self.surfaces.map_from_grid, self.surfaces.resolution
        return Places(poses, covariances, fit, *_agreement.misfits(self._unexplored, *frame, beams.hits, poses, ranges))
