"""Refining tag positions by synthetic aperture.

At a tag's true position, the phase less the share that its range explains is constant along a pass, but for a slow
wander from reflections and from errors of the path. So each read is predicted from a fading memory of the reads before
it, with a wrapped Cauchy density. That is a proper likelihood: against pure noise, it also says which sign the reader's
phase has, what its channels add, and for which tags it is of no use.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy.special import ndtri

from tagrover.geometry import Floats, Ints, Mask
from tagrover.progress import Progress, silent
from tagrover.stock._phase import likelihood
from tagrover.stock.apertures import ApertureIndex, Apertures
from tagrover.stock.hopping import Offsets, Solver, as_a_cable, channel_offsets, each_its_own
from tagrover.stock.ledger import Journal
from tagrover.stock.placement import Placement, moments
from tagrover.world import Robot

_READS_MIN = 6
_READS_PER_BATCH, _TAGS_PER_BATCH = 100_000, 256
_TRIAL_READS = 60_000  # the reader's ways are found on a sample of about this size
_MANY_TAGS, _USEFUL_SHARE_MIN = 5000, 0.01  # so many are not searched if the phase helps fewer of the sample
_CANDIDATES = 2048
_SLOPES = 1.0, 0.95, 0.9, 0.85, 0.8
_SLOPE_GAIN_MIN = 30.0  # in the log of the odds
_COHERENCE = 0.85  # of the loudest reads with their prediction
_MEMORY_M = 0.3
_HALF_WEIGHT_DB = 25.0  # a read this much fainter than its tag's loudest has half the weight
_ODDS_LEVEL_OFF = 50.0  # reflections bias all of a tag's reads alike, so the log of its odds counts up to about this
_ODDS_MIN = 3.0  # the log of the odds against noise, from which a tag's phase is used
_SIGMA_FLOOR_M = 0.06


@dataclass(frozen=True)
class PhaseModel:
    """How a reader reports phase."""

    sign: int  # +1 if it rises with range
    slope: float = 1.0  # how fast it turns with range, against free space
    offsets: Offsets = field(default_factory=dict, repr=False)


def refine_by_phase(
    drives: Sequence[tuple[Journal, Robot]], base: Placement, progress: Progress = silent
) -> tuple[Placement, Mask]:
    """The better placement, and the tags whose phase was coherent. The others stay as they are in `base`."""
    index = ApertureIndex(drives, base.position)
    tags = np.flatnonzero((index.reads >= _READS_MIN) & np.isfinite(base.position[:, 0]))
    position, covariance, coherent = base.position.copy(), base.covariance.copy(), np.zeros(len(base.position), bool)
    if not len(tags):
        return base, coherent
    sample = tags[:: max(index.reads[tags].sum() // _TRIAL_READS, len(tags) // 1024, 1)]
    model = _learn_reader(index.cut(sample), position[sample], covariance[sample])

    def search_among(batch: Ints) -> tuple[_Search, Ints]:
        """With the rows whose phase is of use."""
        apertures = index.cut(batch)
        search = _Search(apertures, model, position[batch], covariance[batch])
        return search, np.flatnonzero(search.odds - _odds_of_echoes(apertures, model, position[batch]) > _ODDS_MIN)

    if len(tags) > _MANY_TAGS and len(search_among(sample)[1]) < _USEFUL_SHARE_MIN * len(sample):
        return base, coherent
    batch_of = np.cumsum(index.reads[tags]) // _READS_PER_BATCH + np.arange(len(tags)) // _TAGS_PER_BATCH
    for batch in np.split(tags, np.flatnonzero(np.diff(batch_of)) + 1):
        search, useful = search_among(batch)
        mean, spread = search.posterior(useful, rounds=2)
        sharper = _area(spread) < _area(covariance[batch[useful]])
        good = batch[useful[sharper]]
        position[good], covariance[good], coherent[good] = mean[sharper], spread[sharper], True
        progress("Refining by phase", (batch[-1] + 1) / (tags[-1] + 1))
    return Placement(position, covariance), coherent


def _learn_reader(apertures: Apertures, position: Floats, covariance: Floats) -> PhaseModel:
    """The sign, the channels' offsets and the slope under which the phases are likeliest."""

    def evidence(model: PhaseModel) -> float:
        odds = _Search(apertures, model, position, covariance).odds
        return float(np.logaddexp(odds, 0).sum())  # any tag may be incoherent

    def joined(sign: int, solve: Solver) -> PhaseModel:
        model = PhaseModel(sign, offsets=channel_offsets(apertures, sign, position, solve))
        better = _Search(apertures, model, position, covariance).posterior(np.arange(len(position)), rounds=1)[0]
        return PhaseModel(sign, offsets=channel_offsets(apertures, sign, better, solve))

    options = [(PhaseModel(sign), 0) for sign in (1, -1)]
    if np.ptp(apertures.channel):
        options = [(joined(sign, as_a_cable), 0) for sign in (1, -1)]
        # Offsets that were fitted to these very reads pay for their freedom.
        options += [(free := joined(sign, each_its_own), len(free.offsets)) for sign in (1, -1)]
    evidences = [evidence(model) for model, _ in options]
    best = int(np.argmax(np.subtract(evidences, [cost for _, cost in options])))
    model = options[best][0]
    # Reflections flatten the phase along a pass, which makes tags seem further away. Errors of the path make the
    # likeliest slope flatter still, so it is followed only halfway, and only where the gain is plain.
    slopes = np.array([evidences[best], *(evidence(replace(model, slope=slope)) for slope in _SLOPES[1:])])
    plain = slopes.max() > 1.01 * slopes[0] + _SLOPE_GAIN_MIN
    return replace(model, slope=(1 + _SLOPES[slopes.argmax()]) / 2) if plain else model


class _Search:
    """Adaptive importance sampling. Its first candidates give `odds`, the log of each tag's odds against noise."""

    def __init__(self, apertures: Apertures, model: PhaseModel, position: Floats, covariance: Floats) -> None:
        self._reads, self._spans = _kernel_rows(apertures, model, position)
        self._position, self._prior = position, np.linalg.cholesky(covariance).astype(np.float32)
        self._candidates = self._prior @ _even_draws()
        self._ratio = _likelihood(self._candidates, self._reads, self._spans)
        self.odds = np.log(self._ratio.mean(axis=1))

    def posterior(self, tags: Ints, rounds: int) -> tuple[Floats, Floats]:
        """The mean and covariance of some of the tags."""
        tempering = (1 / (1 + np.maximum(self.odds[tags, None], 0) / _ODDS_LEVEL_OFF)).astype(np.float32)
        draws, whitening = _even_draws(), np.linalg.inv(self._prior[tags])
        shift, spread = _moments(self._candidates[tags], tempering * np.log(self._ratio[tags]).astype(np.float32))
        for _ in range(1, rounds):
            candidates = shift + (1.3 * np.linalg.cholesky(spread)).astype(np.float32) @ draws
            fit = np.log(_likelihood(candidates, self._reads, self._spans[tags])).astype(np.float32)
            surprise = ((whitening @ candidates) ** 2).sum(axis=1) - (draws**2).sum(axis=0)
            shift, spread = _moments(candidates, tempering * fit - 0.5 * surprise)
        mean = self._position[tags] + shift[:, :, 0]
        mean[:, 2] = np.maximum(mean[:, 2], 0)
        return mean, spread


def _moments(candidates: Floats, log_weight: Floats) -> tuple[Floats, Floats]:
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    shift, spread = moments(candidates, weight / weight.sum(axis=1, keepdims=True))
    return shift, spread + np.eye(3) * _SIGMA_FLOOR_M**2 / 2


def _likelihood(candidates: Floats, reads: Floats, spans: Ints) -> Floats:
    ratio = np.ones(candidates.shape[::2])
    likelihood(candidates, reads, spans, _COHERENCE, ratio)
    return ratio


def _odds_of_echoes(apertures: Apertures, model: PhaseModel, position: Floats) -> Floats:
    """Reflections alone make a phase that wanders with no regard to range. A position has to beat that too."""
    reads, spans = _kernel_rows(apertures, replace(model, slope=0.0), position)
    return np.log(_likelihood(np.zeros((len(position), 3, 1), np.float32), reads, spans))[:, 0].clip(0)


def _kernel_rows(apertures: Apertures, model: PhaseModel, position: Floats) -> tuple[Floats, Ints]:
    """Places are relative to the tag's first position, so that single precision serves on any map."""
    keys, key = np.unique(apertures.antenna.astype(int) << 16 | apertures.channel, return_inverse=True)
    offsets = np.array([model.offsets.get(divmod(each, 1 << 16), 0.0) for each in keys.tolist()])[key]
    columns = (
        apertures.origin - position[apertures.tag],
        model.sign * apertures.turns - offsets,
        apertures.turns_per_m * model.slope,
        0.5 ** (apertures.below_loudest_db / _HALF_WEIGHT_DB),
        np.exp(-apertures.steps_m() / _MEMORY_M),
    )
    spans = np.searchsorted(apertures.tag, np.arange(len(position))[:, None] + [0, 1])
    return np.column_stack(columns).astype(np.float32), spans


def _area(covariance: Floats) -> Floats:
    return np.linalg.det(covariance[:, :2, :2])


@cache
def _even_draws() -> Floats:
    """Standard normal points, (3, n), that leave fewer holes than random ones: a Kronecker sequence."""
    root = 1.2207440846057595  # of x⁴ = x + 1
    uniform = (0.5 + np.outer(root ** -np.arange(1.0, 4), np.arange(1, _CANDIDATES + 1))) % 1
    return ndtri(uniform).astype(np.float32)
