"""What the tags have to say about a kidnapping, and about the places that the robot may be at."""

import math
from collections import deque

import numpy as np

from tagrover.geometry import Floats, Pose, between, compose
from tagrover.sensors.tags import Measurement, TagSensor
from tagrover.sensors.tags_change import MEMORY
from tagrover.world import Frame

_PROPOSALS, _GUESSES = 2000, 40
_NATS = 20.0  # as much against a place as a scan that does not fit at all
_READS_MIN = 3
_ROUNDS, _FADING = 4, 0.75  # how many rounds speak together, and what each keeps of its say as the next comes
_BREAK = 1.5  # times the usual change: the rounds before it may have been read elsewhere


class TagWitness:
    def __init__(self, sensor: TagSensor, rng: np.random.Generator) -> None:
        self._sensor, self._rng = sensor, rng
        self._fresh = False
        self._rounds: deque[tuple[Measurement, float, Pose]] = deque(maxlen=_ROUNDS)  # newest first
        self._odom_from_base = np.zeros(3)
        self._usual_change = 0.3
        self._usual_offset: Floats | None = None  # from the robot to the middle of the tags that it reads

    def observe(self, frame: Frame, measured: bool) -> None:
        """Called with every frame, after the sensor has seen it."""
        sensor = self._sensor
        self._fresh = measured and sensor.detections >= _READS_MIN
        if frame.odom_from_base is not None:
            self._odom_from_base = frame.odom_from_base
        if not measured:
            if not sensor.detections:
                self._rounds.clear()
            return
        change = 1.0 if sensor.change is None else sensor.change
        if change > _BREAK * self._usual_change or frame.odom_from_base is None:
            self._rounds.clear()
        self._usual_change += 0.05 * (change - self._usual_change)
        if sensor.detections:
            self._rounds.appendleft((sensor.measurement, sensor.tempering, self._odom_from_base))

    def testify(self, map_from_base: Pose) -> tuple[float | None, float | None]:
        """`Evidence.read_change` and `Evidence.stray_tags` for a tracked pose; None without a new round of reads.

        Fading changes which tags are loud, and a few moved goods shift their middle. A kidnapping does both, so the
        change is their product, in metres.
        """
        sensor = self._sensor
        if not self._fresh or sensor.measurement.centre is None:
            return None, None
        offset = sensor.measurement.centre - map_from_base[:2]
        usual = offset if self._usual_offset is None else self._usual_offset
        self._usual_offset = MEMORY * usual + (1 - MEMORY) * offset
        change = None if sensor.change is None else sensor.change * math.dist(offset, usual)
        return change, sensor.stray_share(map_from_base)

    def doubt(self, poses: Pose) -> Floats:
        """What the last few rounds hold against each of (n, 3) poses, on the scale of a scan's agreement."""
        evidence = np.zeros(len(poses))
        for age, (measurement, tempering, then) in enumerate(self._rounds):
            earlier = compose(poses, between(self._odom_from_base, then))
            evidence += _FADING**age * tempering * self._sensor.evidence(earlier, measurement)
        return np.minimum((evidence.max() - evidence) / _NATS, 1.0)

    def guesses(self) -> Pose:
        """Rough poses that explain the latest reads."""
        if not self._sensor.detections:
            return np.empty((0, 3))
        poses = self._sensor.propose(_PROPOSALS, self._rng)
        return poses[np.argsort(-self._sensor.evidence(poses))[:_GUESSES]]
