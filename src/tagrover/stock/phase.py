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
from tagrover.stock._phase import log_likelihood
from tagrover.stock.apertures import ApertureIndex, Apertures
from tagrover.stock.hopping import Offsets, Solver, as_a_cable, channel_offsets, each_its_own
from tagrover.stock.ledger import Journal
from tagrover.stock.placement import Placement
from tagrover.world import Robot

_READS_MIN = 6
_READS_PER_BATCH, _TAGS_PER_BATCH = 100_000, 256
_TRIAL_READS = 60_000  # the reader's ways are found on a sample of about this size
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
    if len(tags):
        sample = tags[:: max(index.reads[tags].sum() // _TRIAL_READS, len(tags) // 1024, 1)]
        model = _learn_reader(index.cut(sample), position[sample], covariance[sample])
        batch_of = np.cumsum(index.reads[tags]) // _READS_PER_BATCH + np.arange(len(tags)) // _TAGS_PER_BATCH
        for batch in np.split(tags, np.flatnonzero(np.diff(batch_of)) + 1):
            apertures = index.cut(batch)
            mean, spread, odds = _posterior(apertures, model, position[batch], covariance[batch])
            good = (odds - _odds_of_echoes(apertures, model, position[batch]) > _ODDS_MIN) & (
                _area(spread) < _area(covariance[batch])
            )
            position[batch[good]], covariance[batch[good]], coherent[batch[good]] = mean[good], spread[good], True
            progress("Refining by phase", (batch[-1] + 1) / (tags[-1] + 1))
    return Placement(position, covariance), coherent


def _learn_reader(apertures: Apertures, position: Floats, covariance: Floats) -> PhaseModel:
    """The sign, the channels' offsets and the slope under which the phases are likeliest."""

    def evidence(model: PhaseModel) -> float:
        odds = _posterior(apertures, model, position, covariance, rounds=1)[2]
        return float(np.logaddexp(odds, 0).sum())  # any tag may be incoherent

    def joined(sign: int, solve: Solver) -> PhaseModel:
        model = PhaseModel(sign, offsets=channel_offsets(apertures, sign, position, solve))
        better = _posterior(apertures, model, position, covariance, rounds=1)[0]
        return PhaseModel(sign, offsets=channel_offsets(apertures, sign, better, solve))

    options = [(PhaseModel(sign), 0) for sign in (1, -1)]
    if np.ptp(apertures.channel):
        options = [(joined(sign, as_a_cable), 0) for sign in (1, -1)]
        # Offsets that were fitted to these very reads pay for their freedom.
        options += [(free := joined(sign, each_its_own), len(free.offsets)) for sign in (1, -1)]
    model, _ = max(options, key=lambda option: evidence(option[0]) - option[1])
    # Reflections flatten the phase along a pass, which makes tags seem further away. Errors of the path make the
    # likeliest slope flatter still, so it is followed only halfway, and only where the gain is plain.
    slopes = np.array([evidence(replace(model, slope=slope)) for slope in _SLOPES])
    plain = slopes.max() > 1.01 * slopes[0] + _SLOPE_GAIN_MIN
    return replace(model, slope=(1 + _SLOPES[slopes.argmax()]) / 2) if plain else model


def _posterior(
    apertures: Apertures, model: PhaseModel, position: Floats, covariance: Floats, rounds: int = 2
) -> tuple[Floats, Floats, Floats]:
    """Each tag's mean and covariance, by adaptive importance sampling, and the log of its odds against noise."""
    reads, first = _kernel_rows(apertures, model, position)
    draws = _even_draws()
    prior = np.linalg.cholesky(covariance)
    shift, proposal, odds = np.zeros((len(position), 3, 1)), prior, np.zeros(len(position), np.float32)
    for attempt in range(rounds):
        candidates = shift.astype(np.float32) + proposal.astype(np.float32) @ draws
        fit = log_likelihood(candidates, reads, first, _COHERENCE).astype(np.float32)
        if attempt == 0:
            odds = fit.max(axis=1) + np.log(np.exp(fit - fit.max(axis=1, keepdims=True)).mean(axis=1))
        surprise = ((np.linalg.inv(prior).astype(np.float32) @ candidates) ** 2).sum(axis=1) - (draws**2).sum(axis=0)
        log_weight = fit / (1 + np.maximum(odds, 0)[:, None] / _ODDS_LEVEL_OFF) - 0.5 * surprise
        weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
        weight /= weight.sum(axis=1, keepdims=True)
        shift = candidates @ weight[:, :, None]
        candidates -= shift
        spread = (candidates * weight[:, None]) @ candidates.transpose(0, 2, 1) + np.eye(3) * _SIGMA_FLOOR_M**2 / 2
        proposal = np.linalg.cholesky(spread) * 1.3
    mean = position + shift[:, :, 0]
    mean[:, 2] = np.maximum(mean[:, 2], 0)
    return mean, spread, odds


def _odds_of_echoes(apertures: Apertures, model: PhaseModel, position: Floats) -> Floats:
    """Reflections alone make a phase that wanders with no regard to range. A position has to beat that too."""
    reads, first = _kernel_rows(apertures, replace(model, slope=0.0), position)
    return log_likelihood(np.zeros((len(position), 3, 1), np.float32), reads, first, _COHERENCE)[:, 0].clip(0)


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
    return np.column_stack(columns).astype(np.float32), np.searchsorted(apertures.tag, np.arange(len(position) + 1))


def _area(covariance: Floats) -> Floats:
    return np.linalg.det(covariance[:, :2, :2])


@cache
def _even_draws() -> Floats:
    """Standard normal points, (3, n), that leave fewer holes than random ones: a Kronecker sequence."""
    root = 1.2207440846057595  # of x⁴ = x + 1
    uniform = (0.5 + np.outer(root ** -np.arange(1.0, 4), np.arange(1, _CANDIDATES + 1))) % 1
    return ndtri(uniform).astype(np.float32)
