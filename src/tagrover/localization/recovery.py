"""Finding the robot on the map: every place that fits is kept until the drive rules it out."""

import math

import numpy as np

from tagrover.geometry import Floats, Pose, compose, wrap_angle
from tagrover.localization.scan_map import Places, ScanMap
from tagrover.localization.tag_witness import TagWitness
from tagrover.sensors.beams import Beams
from tagrover.sensors.motion import travel

PLAUSIBLE = 0.4  # the least agreement of a place that the robot may be at
_PLACES_MAX = 40
FRESH_VIEW = 0.3  # metres or radians; a scan from nearer the last one repeats its errors
_SEARCH_EVERY_SCANS = 20  # while standing
_NOISE = 0.05  # a place may trail by this at every view without falling behind
_ARREARS_MAX = 0.5  # so that a place that was wrongly given up can come back
_SAME_M, _SAME_RAD = 0.45, 0.5  # what the odometry's error may part
_ARREARS_PER_M = 0.15  # beyond that, as a match slides along a corridor
_TIE = 0.06  # off a rival's lead, for each doubling of those that are as good
_CARRIED_M = 0.05  # between two scans, with still wheels
_RULED_OUT = 0.15
_UNMAPPED_CREDIT = 0.5


class Recovery:
    """Tracks rival places by scan matching. Particles would drop one of two identical aisles by chance."""

    def __init__(self, scan_map: ScanMap, tags: TagWitness | None = None) -> None:
        self.places: Places | None = None  # best first
        self.steady = False  # the best place is the one that was best before
        self.moved = 0.0  # between the last two scans
        self._map, self._tags = scan_map, tags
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
        elsewhere = _apart(self.places.poses, place.poses)[:, 0] > _SAME_M
        rivals = np.append(merit[:-1][elsewhere], merit[-1] - 1)
        # Where a shop repeats itself, some copy always beats a place that people or a moved fixture spoil.
        return rivals.max() - merit[-1] - _TIE * min(math.log2(np.sum(rivals > rivals.max() - _NOISE)), 3)

    def update(
        self, beams: Beams, noise: float, step: Pose | None = None, hint: Pose | None = None, still: bool = False
    ) -> None:
        """Carry the known places by an odometry step, match them to a new scan, look for others, and rank them all.

        `still` says that the wheels did not turn, so a place that moves is being carried.
        """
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
            guesses += [self._map.candidates(beams), *([self._tags.guesses()] if self._tags else [])]
            self._travel, self._scans = 0.0 if fresh else self._travel, 0
        places = self._map.match_best(beams, noise, np.concatenate(guesses), _PLACES_MAX, self._tag_doubt)
        if not len(places.poses):
            return
        apart = _apart(places.poses, known)
        # A place that was not on the list did no better than the worst that was.
        newcomer = self._arrears.max(initial=0)
        arrears = (self._arrears + _ARREARS_PER_M * np.maximum(apart - _SAME_M, 0)).min(axis=1, initial=newcomer)
        deficit = arrears - places.agreement + self._tag_doubt(places.poses)
        order = np.argsort(deficit, kind="stable")
        self.places, self._deficit = places.pick(order), deficit[order] - deficit.min()
        self._arrears = np.clip(self._deficit - _NOISE, 0, _ARREARS_MAX) if fresh else arrears[order]
        self.steady = bool((apart[order[0], :1] < (_CARRIED_M + noise if still else _SAME_M)).any())

    def _tag_doubt(self, poses: Pose) -> Floats:
        return self._tags.doubt(poses) if self._tags and len(poses) else np.zeros(len(poses))


def _apart(poses: Pose, others: Pose) -> Floats:
    """The distance between each pair, or infinity if they face different ways."""
    x, y, yaw = np.moveaxis(poses[:, None] - others, -1, 0)
    return np.where(abs(wrap_angle(yaw)) < _SAME_RAD, np.hypot(x, y), np.inf)
