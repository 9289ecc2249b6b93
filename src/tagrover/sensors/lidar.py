"""The lidar's two sensor models (Thrun, Burgard and Fox, Probabilistic Robotics, sections 6.3 and 6.4)."""

import math

import numpy as np

from tagrover.geometry import Floats, Pose
from tagrover.sensors import _beams, _lidar
from tagrover.sensors.beams import Beams
from tagrover.sensors.raycast import RayCaster
from tagrover.sensors.surfaces import Surfaces
from tagrover.world import Frame, Scan

_SIGMA_M = 0.12  # wider than a lidar's noise: it also covers the map's errors and the gaps between particles
_RANDOM = 0.05  # the likelihood of a beam that the map does not explain, beside 1 for one that it does
_SHORT = 0.1  # the same for a beam that something cut short
_INDEPENDENT_BEAMS = 20  # what a scan is worth, however many of its beams are weighed


class RangeNoise:
    """A lidar's noise, measured from how rough its scans are. It moves in steps, as tables are built on it."""

    def __init__(self) -> None:
        self.sigma = 0.02
        self._mean, self._scans = 0.0, 0

    def observe(self, scan: Scan) -> None:
        if math.isnan(sample := _lidar.roughness(scan.ranges)):
            return
        self._scans += 1
        self._mean += (math.log(max(sample, 0.02)) - self._mean) / min(self._scans, 100)
        if abs(self._mean - math.log(self.sigma)) > 0.3:
            self.sigma = math.exp(self._mean)


class LidarModel:
    """What the two models share."""

    def __init__(self, beams: int) -> None:
        self.noise = RangeNoise()
        self.beams: Beams  # the latest frame's, of which some are weighed
        self._count = beams

    @property
    def _sigma(self) -> float:
        return math.hypot(_SIGMA_M, self.noise.sigma)

    def observe(self, frame: Frame) -> bool:
        if not frame.scans:
            return False
        self.noise.observe(frame.scans[0])
        self.beams = Beams.of(frame.scans)
        return self.beams.hits.shape[1] > 0


class LikelihoodField(LidarModel):
    """Weighs a beam by how near its end is to any surface."""

    _COST_PER_NAT = 255 / math.log(1 + 1 / _RANDOM)

    def __init__(self, surfaces: Surfaces, beams: int = 60) -> None:
        super().__init__(beams)
        self._surfaces = surfaces
        self._tabulate()

    def log_likelihood(self, map_from_base: Pose) -> Floats:
        if self._table_sigma != self._sigma:
            self._tabulate()
        hits, surfaces = _beams.thin_by_weight(self.beams.hits, self._count), self._surfaces
        scale = -_tempering(hits.shape[1]) / self._COST_PER_NAT
        poses = np.ascontiguousarray(map_from_base.T)
        return _lidar.field_costs(self._table, surfaces.map_from_grid, surfaces.resolution, poses, hits, scale)

    def _tabulate(self) -> None:
        sigma = self._table_sigma = self._sigma
        self._table = self._surfaces.tabulate(
            lambda distance: -self._COST_PER_NAT * np.log((_bell(distance, sigma) + _RANDOM) / (1 + _RANDOM)), 5 * sigma
        )


class BeamModel(LidarModel):
    """Weighs a beam by the range that the map predicts. It is slower, but sees walls in the way and beams that miss."""

    _SHORTFALLS = np.linspace(-4, 4, 129)  # in sigmas
    _TABLE = np.log(np.exp(-0.5 * _SHORTFALLS**2) + _RANDOM + _SHORT * (_SHORTFALLS > 0)).astype(np.float32)

    def __init__(self, caster: RayCaster, beams: int = 60) -> None:
        super().__init__(beams)
        self._caster = caster

    def log_likelihood(self, map_from_base: Pose) -> Floats:
        hits, misses = self.beams.thinned(self._count)
        rays = np.hstack([hits, misses])
        measured = rays[4].copy()
        rays[4, : hits.shape[1]] += 4 * self._sigma  # what lies further on makes no difference
        expected = np.minimum(self._caster.cast_rays(map_from_base, rays), rays[4])
        return _tempering(len(measured)) * _lidar.beam_sums(expected, measured, self._TABLE, self._sigma / 16)


def _bell(distance: Floats, sigma: float) -> Floats:
    return np.exp(-0.5 * (distance / sigma) ** 2)


def _tempering(beams: int) -> float:
    return _INDEPENDENT_BEAMS / max(beams, _INDEPENDENT_BEAMS)
