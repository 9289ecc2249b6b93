"""What the tags have to say about a kidnapping, and about the places that the robot may be at."""

import numpy as np

from tagrover.geometry import Floats, Pose
from tagrover.sensors.tags import TagSensor
from tagrover.world import Frame

_PROPOSALS, _GUESSES = 2000, 40
_NATS = 20.0  # as much against a place as a scan that does not fit at all
_READS_MIN = 3


class TagWitness:
    def __init__(self, sensor: TagSensor, rng: np.random.Generator) -> None:
        self._sensor, self._rng = sensor, rng
        self._fresh = False

    def observe(self, frame: Frame, measured: bool) -> None:
        """Called with every frame, after the sensor has seen it."""
        self._fresh = measured and self._sensor.detections >= _READS_MIN

    def testify(self, map_from_base: Pose) -> tuple[float | None, float | None]:
        """`Evidence.read_change` and `Evidence.stray_tags` for a tracked pose; None without a new round of reads."""
        return (self._sensor.change, self._sensor.stray_share(map_from_base)) if self._fresh else (None, None)

    def doubt(self, poses: Pose) -> Floats:
        """What the latest reads hold against each of (n, 3) poses, on the scale of a scan's agreement."""
        if not self._sensor.detections:
            return np.zeros(len(poses))
        evidence = self._sensor.tempering * self._sensor.evidence(poses)
        return np.minimum((evidence.max() - evidence) / _NATS, 1.0)

    def guesses(self) -> Pose:
        """Rough poses that explain the latest reads."""
        if not self._sensor.detections:
            return np.empty((0, 3))
        poses = self._sensor.propose(_PROPOSALS, self._rng)
        return poses[np.argsort(-self._sensor.evidence(poses))[:_GUESSES]]
