"""Finding the robot on the map: every place that fits is kept until the drive rules it out."""

import math

import numpy as np

from tagrover.geometry import Floats, Pose, compose, wrap_angle
from tagrover.localization.scan_map import Places, ScanMap
from tagrover.sensors.beams import Beams
from tagrover.sensors.motion import travel
from tagrover.sensors.tags import TagSensor

PLAUSIBLE = 0.4  # the least agreement of a place that the robot may be at
_PLACES_MAX = 40
FRESH_VIEW = 0.3  # metres or radians; a scan from nearer the last one repeats its errors
_SEARCH_EVERY_SCANS = 20  # while standing
_NOISE = 0.05  # a place may trail by this at every view without falling behind
_ARREARS_MAX = 0.5  # so that a place that was wrongly given up can come back
_RULED_OUT = 0.15
_UNMAPPED_CREDIT = 0.5
_TAG_PROPOSALS, _TAG_GUESSES = 2000, 40
_TAG_NATS = 20.0  # as much against a place as a scan that does not fit at all


class Recovery:
    """Tracks rival places by scan matching. Particles would drop one of two identical aisles by chance."""

    def __init__(self, scan_map: ScanMap, rng: np.random.Generator, tags: TagSensor | None = None) -> None:
        self.places: Places | None = None  # best first
        self.steady = False  # the best place is the one that was best before
        self.moved = 0.0  # between the last two scans
        self._map, self._rng, self._tags = scan_map, rng, tags
        self._arrears = np.zeros(0)  # what earlier views hold against each place
        self._deficit = np.zeros(0)  # the same with the latest scan
        self._travel, self._scans = math.inf, 0  # since the last search

    @property
    def contenders(self) -> Pose:
        """The poses not yet ruled out, best first."""
        if self.places is None:
            return np.empty((0, 3))
        # Beams into the unknown may well be right, so they cannot rule a place out.
        excuse = _UNMAPPED_CREDIT * np.maximum(self.places.unmapped - self.places.unmapped[0], 0)
        return self.places.poses[self._deficit - excuse < _RULED_OUT]

    @property
    def best(self) -> Places:
        """The best place. Its covariance takes in the other contenders or, if it fits badly, the whole map."""
        grid = self._map.grid
        anywhere = np.diag([max(grid.cells.shape) * grid.resolution] * 2 + [2 * np.pi]) ** 2 / 12
        if self.places is None:
            middle = grid.to_map(np.array(grid.cells.shape[::-1]) / 2)
            return Places(np.append(middle, 0.0)[None], anywhere[None], *np.zeros((3, 1)))
        best, offsets = self.places.pick(slice(1)), self.contenders - self.places.poses[0]
        offsets[:, 2] = wrap_angle(offsets[:, 2])
        spread = anywhere if best.agreement[0] < PLAUSIBLE else offsets.T @ offsets / len(offsets)
        return best._replace(covariances=best.covariances + spread)

    def lead_over(self, place: Places) -> float:
        """How much better than one place the best other explains the latest scan and reads."""
        if self.places is None:
            return -1.0
        merit = np.append(self.places.agreement, place.agreement)
        merit -= self._tag_doubt(np.concatenate([self.places.poses, place.poses]))
        elsewhere = ~_same_place(self.places.poses, place.poses)[:, 0]
        return merit[:-1][elsewhere].max(initial=merit[-1] - 1) - merit[-1]

    def update(self, beams: Beams, noise: float, step: Pose | None = None, hint: Pose | None = None) -> None:
        """Carry the known places by an odometry step, match them to a new scan, look for others, and rank them all."""
        self.moved = 0.0 if step is None else travel(step)
        self._travel += self.moved
        if self.places is not None and step is not None:
            self.places = self.places._replace(poses=compose(self.places.poses, step))
        if not beams.hits.size:
            self.steady = False
            return
        known = np.empty((0, 3)) if self.places is None else self.places.poses
        guesses = [known] if hint is None else [known, hint[None]]
        fresh = self._travel > FRESH_VIEW
        self._scans += 1
        if fresh or self._scans > _SEARCH_EVERY_SCANS:
            guesses += [self._map.candidates(beams), self._tag_guesses()]
            self._travel, self._scans = 0.0 if fresh else self._travel, 0
        places = self._map.match_best(beams, noise, np.concatenate(guesses), _PLACES_MAX, self._tag_doubt)
        if not len(places.poses):
            return
        same = _same_place(places.poses, known)
        # A place that was not on the list did no better than the worst that was.
        newcomer = self._arrears.max(initial=0)
        arrears = np.where(same, self._arrears, newcomer).min(axis=1, initial=newcomer)
        deficit = arrears - places.agreement + self._tag_doubt(places.poses)
        order = np.argsort(deficit, kind="stable")
        self.places, self._deficit = places.pick(order), deficit[order] - deficit.min()
        self._arrears = np.clip(self._deficit - _NOISE, 0, _ARREARS_MAX) if fresh else arrears[order]
        self.steady = bool(same[order[0], :1].any())

    def _tag_doubt(self, poses: Pose) -> Floats:
        if self._tags is None or not self._tags.detections or not len(poses):
            return np.zeros(len(poses))
        evidence = self._tags.tempering * self._tags.evidence(poses)
        return np.minimum((evidence.max() - evidence) / _TAG_NATS, 1.0)

    def _tag_guesses(self) -> Pose:
        if self._tags is None or not self._tags.detections:
            return np.empty((0, 3))
        poses = self._tags.propose(_TAG_PROPOSALS, self._rng)
        return poses[np.argsort(-self._tags.evidence(poses))[:_TAG_GUESSES]]


def _same_place(poses: Pose, others: Pose) -> np.ndarray:
    """For each pair, whether odometry's error could be all that parts them."""
    x, y, yaw = np.moveaxis(poses[:, None] - others, -1, 0)
    return (np.hypot(x, y) < 0.45) & (abs(wrap_angle(yaw)) < 0.5)
