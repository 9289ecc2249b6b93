"""What surveyed reference tags correct: the reader's clock, the antennas' mount, and the path."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from tagrover.geometry import Floats, Ints, between
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.ledger import Journal
from tagrover.stock.placement import Placement
from tagrover.stock.viewpoints import Viewpoints, antenna_numbers, antenna_poses, line_of_sight
from tagrover.world import Robot, TagMap

_OFFSET_MAX_S, _OFFSET_READS, _OFFSET_READS_MIN = 30.0, 3000, 100
_CORRELATION_MIN, _CORRELATION_GAIN = 0.5, 0.02

# How large each kind of error is before any reference tag is seen.
_SHIFT_M, _TURN, _STRETCH, _MOUNT_M, _LAG_S, _RANGE_M = 0.5, 0.02, 0.02, 0.15, 0.3, 0.15
_DRIFT_M, _DRIFT_LENGTH_M = 0.05, 2.5
_DRIFT_SHARE = 0.3  # of a coarse position's error, the part that it shares with its neighbours
_ASTRAY_M = 0.5  # a reference tag that is further than this, and than three sigmas, from its survey is not there
_REFERENCES_MAX = 400
_BATCH = 2048


@dataclass(frozen=True, eq=False)
class Alignment:
    placement: Placement
    confirmed: Ints  # the reference tags that are where the survey has them
    astray: Ints  # and those that are not
    residual_m: float  # the median error of a reference tag when it is left out of the fit


def find_time_offset(journal: Journal, robot: Robot, model: ReaderModel, survey: TagMap) -> float:
    """The seconds to add to the reads' times, so that the reference tags are loudest as the robot passes them.

    Zero unless that is clearly better; `align` takes care of what is left.
    """
    reads = journal.reads
    known = survey.epcs.translate(reads.tag, reads.epcs) >= 0
    rows = np.flatnonzero(known & np.isfinite(reads.rssi_dbm + reads.time) & (antenna_numbers(robot, reads.port) >= 0))
    if len(rows) < _OFFSET_READS_MIN or not journal.trusted.any():
        return 0.0
    reads = reads[rows[:: len(rows) // _OFFSET_READS + 1]]
    tags, numbers = survey.position[survey.epcs.translate(reads.tag, reads.epcs)], antenna_numbers(robot, reads.port)

    def correlation(offset_s: float) -> float:
        poses, heights = antenna_poses(robot, numbers, journal.map_from_base[journal.rows(reads.time + offset_s)])
        points = np.column_stack([between(poses, tags * [1, 1, 0])[:, :2], np.nan_to_num(tags[:, 2] - heights)])
        expected = np.empty(len(reads))
        for number, antenna in enumerate(robot.antennas):
            expected[numbers == number] = model.look_up(model.rssi_dbm, antenna, points[numbers == number])
        posed = journal.has_pose(reads.time + offset_s)
        if posed.sum() < _OFFSET_READS_MIN or not (np.ptp(expected[posed]) and np.ptp(reads.rssi_dbm[posed])):
            return 0.0
        return float(np.corrcoef(expected[posed], reads.rssi_dbm[posed])[0, 1])

    coarse = max(np.arange(-_OFFSET_MAX_S, _OFFSET_MAX_S + 0.1, 0.5), key=correlation)
    best = float(max(coarse + np.linspace(-0.5, 0.5, 21), key=correlation))
    return best if correlation(best) > max(_CORRELATION_MIN, correlation(0.0) + _CORRELATION_GAIN) else 0.0


def align(placement: Placement, viewpoints: Viewpoints, surveyed: Floats, survey_sigma_m: Floats) -> Alignment:
    """Correct all tags by the errors of the reference tags: the rows of `surveyed`, (n, 3), that are not NaN.

    The error is a Gaussian process: linear in a shift, turn and stretch of the map, the mount, a time lag and a bias
    of range, plus a drift that varies smoothly along each shelf. A wrong survey is found by leaving each tag out.
    """
    position, covariance = placement.position.copy(), placement.covariance.copy()
    placed = np.flatnonzero(np.isfinite(position[:, 0] + viewpoints.antenna[:, 0]))
    references = placed[np.isfinite(surveyed[placed, 0])]
    if not len(references):
        return Alignment(placement, references, references, np.nan)
    used = references[:: -(-len(references) // _REFERENCES_MAX)]
    errors = _Errors(position, viewpoints, used, _DRIFT_SHARE * float(np.median(placement.sigma_m[used])))
    observed = (surveyed[used] - position[used])[:, :2].ravel()
    stated, surveying = placement.sigma_m[used] ** 2 / 2, survey_sigma_m[used] ** 2 / 2 + 1e-5
    prior, scale = errors.covariance(used), 1.0
    noise = stated + surveying + np.where(np.hypot(*observed.reshape(-1, 2).T) > 4 * _SHIFT_M, 1e4, 0)
    for _ in range(8):
        precision = np.linalg.inv(prior + np.diag(np.repeat(noise, 2)))
        weights = precision @ observed
        left_out = np.hypot(*(weights / precision.diagonal()).reshape(-1, 2).T)
        doubt = (1 / precision.diagonal()).reshape(-1, 2).mean(axis=1) - noise
        surprise = left_out**2 / (scale * (stated + surveying) + doubt)
        # The references also show whether the stated errors are too large or too small, if there are enough of them.
        scale = np.clip(scale * np.quantile(surprise, 5 / 6) / (2 * np.log(6)), 0.02, 9) ** (
            len(used) / (len(used) + 3)
        )
        noise = scale * (stated + surveying) * (1 + surprise / 6) ** 2

    covariance *= scale
    for rows in np.array_split(placed, len(placed) // _BATCH + 1):
        shared = errors.covariance(rows)
        position[rows, :2] += (shared @ weights).reshape(-1, 2)
        explained = ((shared @ precision) * shared).sum(axis=1).reshape(-1, 2)
        covariance[rows[:, None], [0, 1], [0, 1]] += errors.variance(rows) - explained
    # No position is claimed to be better than the survey that it rests on.
    lacking = np.median(survey_sigma_m[used]) ** 2 - covariance[:, 0, 0] - covariance[:, 1, 1]
    covariance[:, [0, 1], [0, 1]] += lacking.clip(0)[:, None] / 2
    aligned = Placement(position, covariance)
    distance = np.hypot(*(surveyed - position)[references, :2].T)
    astray = distance > np.maximum(_ASTRAY_M, 3 * np.hypot(aligned.sigma_m, survey_sigma_m)[references])
    return Alignment(aligned, references[~astray], references[astray], float(np.median(left_out)))


class _Errors:
    """The prior covariance between the horizontal errors of any tags and those of the references."""

    def __init__(self, position: Floats, viewpoints: Viewpoints, references: Ints, drift_m: float) -> None:
        points, sight = (
            position[:, :2] - position[references, :2].mean(axis=0),
            line_of_sight(viewpoints.antenna, position),
        )
        east = np.broadcast_to([1.0, 0.0], points.shape)
        # Turn and stretch are not carried far beyond the references.
        reach = np.abs(points[references]).max() + _DRIFT_LENGTH_M
        lever = points.clip(-reach, reach)
        causes = (
            *(_SHIFT_M * east, _SHIFT_M * _left_of(east), _STRETCH * lever, _TURN * _left_of(lever)),
            *(_MOUNT_M * viewpoints.heading, _MOUNT_M * _left_of(viewpoints.heading)),
            *(_LAG_S * viewpoints.velocity, _RANGE_M * sight),
        )
        self._causes = np.stack(causes, axis=2)
        self._keys = np.column_stack([points / _DRIFT_LENGTH_M, sight])
        self._references, self._drift_m = references, max(drift_m, _DRIFT_M)

    def variance(self, tags: Ints) -> Floats:
        """Of shape (tags, 2)."""
        return (self._causes[tags] ** 2).sum(axis=2) + self._drift_m**2

    def covariance(self, tags: Ints) -> Floats:
        """Of shape (2 × tags, 2 × references), with x and y by turns."""
        causes, known = (self._causes[rows].reshape(2 * len(rows), -1) for rows in (tags, self._references))
        covariance = causes @ known.T
        drift = self._drift_m**2 * np.exp(-0.5 * cdist(self._keys[tags], self._keys[self._references], "sqeuclidean"))
        covariance[::2, ::2] += drift
        covariance[1::2, 1::2] += drift
        return covariance


def _left_of(vectors: Floats) -> Floats:
    return vectors[:, ::-1] * [-1, 1]
