"""Learning the default model, with a survey or without one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from scipy.special import expit

from tagrover.calibration import field
from tagrover.calibration.adjustment import Adjustment
from tagrover.calibration.checks import Finding
from tagrover.calibration.samples import Samples
from tagrover.geometry import Floats, Ints, Mask, Pose
from tagrover.progress import Progress
from tagrover.sensors.reader import ReaderModel, table_points
from tagrover.sensors.tags_site import SiteTags, landmarks
from tagrover.stock.placement import place_sighted
from tagrover.stock.sightings import Sightings
from tagrover.world import Antenna, EpcIndex, TagMap

_TAGS_MAX, _SAMPLES_MAX = 150, 120_000  # that the fit looks at
_SEEMING_M = 0.05  # how far from its true place a tag may seem to be
_UNSURVEYED_M, _UNKNOWN_HEIGHT_M = 0.5, 0.6
_MISPLACED_M, _WEAK_LOSS = 0.5, 0.35


@dataclass(frozen=True, eq=False)
class Learned:
    model: ReaderModel  # its time offset is on top of the one that the sightings were made with
    antennas: tuple[Antenna, ...]
    findings: list[Finding]
    # The samples:
    points: Floats
    samples: Samples
    chance: Floats


def learn(sightings: Sightings, velocity: Pose, epcs: EpcIndex, survey: TagMap | None, progress: Progress) -> Learned:
    """The survey's tags are the first of `epcs`. Without one, placing the tags and fitting the model take turns."""
    if survey is not None:
        return _fit(sightings, velocity, survey, True, progress)

    def fit_to_placed(sightings: Sightings, epcs: EpcIndex, model: ReaderModel) -> Learned:
        placed = place_sighted(sightings, model, len(epcs), progress, effort=0.25)
        tags = TagMap(epcs, placed.position, placed.sigma_m, np.full(len(epcs), np.nan))
        return _fit(sightings, velocity, tags, False, progress)

    chosen = best_tags(sightings, len(epcs), _TAGS_MAX)
    few = only(sightings, chosen), EpcIndex(epcs.names[tag] for tag in chosen)
    return fit_to_placed(sightings, epcs, fit_to_placed(*few, ReaderModel.generic(sightings.antennas)).model)


def best_tags(sightings: Sightings, known: int, limit: int) -> Ints:
    """An even choice among the tags below number `known` that were detected often enough to tell something."""
    detections = np.bincount(sightings.inquiries.tag, minlength=known)[:known]
    ample = np.flatnonzero(detections >= max(min(0.2 * np.percentile(detections[detections > 0], 90), 10), 1))
    return ample[np.linspace(0, len(ample) - 1, min(limit, len(ample))).astype(int)]


def only(sightings: Sightings, tags: Ints) -> Sightings:
    """The sightings of these tags, numbered by their order."""
    number = np.full(max(sightings.inquiries.tag.max(), tags.max()) + 1, -1)
    number[tags] = np.arange(len(tags))
    return replace(sightings, inquiries=sightings.inquiries.renumbered(number[sightings.inquiries.tag]))


def _fit(sightings: Sightings, velocity: Pose, tags: TagMap, surveyed: bool, progress: Progress) -> Learned:
    chosen = best_tags(sightings, len(tags), _TAGS_MAX)
    subset, prior = only(sightings, chosen), tags.position[chosen]
    sigma_m = np.tile(np.hypot(tags.sigma_m[chosen, None], _SEEMING_M if surveyed else _UNSURVEYED_M), 3)
    sigma_m[np.isnan(prior[:, 2]), 2] = _UNKNOWN_HEIGHT_M
    prior = np.nan_to_num(prior, nan=fmean(antenna.z for antenna in sightings.antennas))
    guess = prior
    if surveyed:
        guess, suspect = _second_opinion(subset, prior)
        sigma_m[suspect] = _UNSURVEYED_M
    view = subset.views().of_inquiry
    samples = Samples.of(subset, prior, _SAMPLES_MAX, np.minimum(3 / np.bincount(view), 1)[view])

    fit = Adjustment(subset, velocity, samples, prior, sigma_m, tags.yaw[chosen])
    fit.found.tags[:, :3] = guess - prior
    if not surveyed:
        fit.pin_frame()
    fit.step(4)
    progress("Fitting the model", 0.6)
    fit.pin_doubtful()
    fit.step(3)
    progress("Fitting the model", 1.0)

    (log_odds, rssi), loss = fit.predict()
    model, usual = _tabulate(fit, expit(log_odds), rssi, loss)
    model = replace(model, site=_site(fit, sightings, tags, chosen, surveyed, model, usual))
    findings = _mount_findings(sightings.antennas, fit)
    findings += _survey_findings(fit, [tags.epcs.names[tag] for tag in chosen]) if surveyed else []
    points = samples.points(replace(subset, antennas=fit.antennas), fit.position)
    return Learned(model, fit.antennas, findings, points, samples, expit(log_odds))


def _second_opinion(sightings: Sightings, surveyed: Floats) -> tuple[Floats, Mask]:
    """Where to start the fit, and which tags the reads put far from the survey. The fit would not walk that far."""
    placed = place_sighted(sightings, ReaderModel.generic(sightings.antennas), len(surveyed), effort=0.1).position
    offset = (placed - surveyed)[:, :2]
    offset -= np.median(offset, axis=0)
    apart = np.hypot(*offset.T)
    suspect = apart > max(_MISPLACED_M, 2.5 * np.median(apart))
    return surveyed + np.pad(offset, [(0, 0), (0, 1)]) * suspect[:, None], suspect


def _tabulate(fit: Adjustment, chance: Floats, rssi: Floats, loss: Floats) -> tuple[ReaderModel, float]:
    """The tables for a usual tag and antenna, and that tag's loss in the fit. The arguments are the samples'."""
    found, points = fit.found, table_points()
    usual, port = np.average(loss, weights=chance), found.mounts[:, 4].mean()
    variety = np.sqrt(np.average((loss - usual) ** 2, weights=chance))

    def tables(loss: float) -> Floats:
        quarter = points[len(points) // 2 :, points.shape[1] // 2 :] * np.exp(loss + port)  # the field is symmetric
        values = [field.evaluate(found.fields, pattern, quarter.reshape(-1, 3)) for pattern in range(len(fit.beams))]
        shaped = np.stack(values, axis=1, dtype=np.float32).reshape(2, len(fit.beams), *quarter.shape[:3])
        return np.pad(shaped, [(0, 0), (0, 0), (len(quarter) - 1, 0), (quarter.shape[1] - 1, 0), (0, 0)], "reflect")

    # Three equal parts of a Gaussian stand for tags whose loss nobody knows.
    strong, middle, weak = (tables(usual + step * variety) for step in (-1.22, 0, 1.22))
    measured, spread = np.isfinite(fit.samples.rssi_dbm), np.full_like(middle[1], np.inf)
    if measured.sum() >= 100 and np.ptp(fit.samples.rssi_dbm[measured]) > 3:
        squared, groups = (fit.samples.rssi_dbm - rssi)[measured] ** 2, np.array_split(np.argsort(rssi[measured]), 8)
        levels, variances = np.array([(rssi[measured][each].mean(), squared[each].mean()) for each in groups]).T
        spread = np.sqrt(np.interp(middle[1], levels, variances + 1) + np.var([strong[1], middle[1], weak[1]], axis=0))
    first, second = found.facing.tolist()
    return ReaderModel(
        fit.beams,
        expit([strong[0], middle[0], weak[0]]).mean(axis=0, dtype=np.float32),
        middle[1],
        spread.astype(np.float32),
        "default",
        port_loss={each.port: float(own - port) for each, own in zip(fit.antennas, found.mounts[:, 4], strict=True)},
        facing_loss=(float(found.tags[:, 3].mean() - usual) if first or second else 0.0, first, second),
        time_offset_s=round(float(found.delay[0]), 3),
        site_chance=expit(middle[0]),
    ), float(usual)


def _site(
    fit: Adjustment, sightings: Sightings, tags: TagMap, chosen: Ints, surveyed: bool, model: ReaderModel, usual: float
) -> SiteTags:
    """Every tag that was read. Those that the fit did not look at get only what it found for all."""
    position, loss, _ = landmarks(tags, None, model.facing_loss)
    position[:, :2] += fit.found.shift
    position[chosen] = fit.position
    loss[chosen, 0] = -usual
    loss[chosen] += fit.found.tags[:, 3:]
    stated = tags.position[:, :2] if surveyed else np.full((len(tags), 2), np.nan)
    read = np.flatnonzero(np.bincount(sightings.inquiries.tag)[: len(tags)])
    epcs = EpcIndex(tags.epcs.names[tag] for tag in read)
    return SiteTags(TagMap(epcs, position[read], tags.sigma_m[read], tags.yaw[read]), stated[read], loss[read])


def _mount_findings(stated: Sequence[Antenna], fit: Adjustment) -> list[Finding]:
    findings, losses = [], fit.found.mounts[:, 4]
    for before, after, loss in zip(stated, fit.antennas, losses, strict=True):
        changes = [
            f"{name} = {getattr(after, name):.{digits}f}, not {getattr(before, name):.{digits}f}"
            for name, digits in (("x", 2), ("y", 2), ("z", 2), ("yaw_deg", 0))
            if abs(getattr(after, name) - getattr(before, name)) > 0.01
        ]
        if changes:
            findings.append(Finding("mount", f"The antenna on port {before.port} seems to have {'; '.join(changes)}."))
        if loss - losses.min() > _WEAK_LOSS:
            share = np.exp(losses.min() - loss)
            findings.append(Finding("weak", f"Port {before.port} has {share:.0%} of the best range: check its cable."))
    return findings


def _survey_findings(fit: Adjustment, epcs: Sequence[str]) -> list[Finding]:
    findings, (x, y) = [], fit.found.shift
    if np.hypot(x, y) > 0.01:
        text = f"From the drive's poses, all tags seem to lie ({x:+.2f}, {y:+.2f}) m from their surveyed places."
        findings.append(Finding("survey", text))
    moves = np.hypot(*fit.found.tags[:, :2].T)
    for tag in np.argsort(-moves)[: min(np.sum(moves > _MISPLACED_M), 5)]:
        findings.append(Finding("survey", f"{epcs[tag]} seems to lie {moves[tag]:.1f} m from its surveyed place."))
    return findings
