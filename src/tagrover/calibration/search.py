"""Choosing a model's parameters by replay."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from tagrover.calibration.estimators import GRID_CELLS_M, NEIGHBOURS, grid_models, knn_models
from tagrover.calibration.recording import Log, Recording, sight
from tagrover.calibration.replay import Scores, replay_logs
from tagrover.calibration.samples import Samples
from tagrover.errors import InputError
from tagrover.geometry import Floats
from tagrover.progress import Progress, silent
from tagrover.sensors.reader import ReaderModel, Trust
from tagrover.world import Robot, TagMap

Estimator = Literal["grid", "knn"]
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""What runs the replays of the candidates: `map`, or `parallel_map` with its workers or cluster."""

PARAMETERS: dict[str, tuple[str, Sequence[float]]] = {"grid": ("λ (m)", GRID_CELLS_M), "knn": ("k", NEIGHBOURS)}
PAPER_PARTICLES = 300

_TEMPERINGS = 0.02, 0.05, 0.12, 0.3, 0.8
# Decibels above the weakest reads that count as faint, with the weight of detections and misses.
_STYLES = (5.0, 0.05), (2.0, 0.25), (0.0, 1.0)
_ODOMETRY = 1.0, 0.3, 3.0
_ERROR_WEIGHT = 8.0
_CLEARLY = 0.05  # less surprise, which it takes to leave the usual odometry noise
_INQUIRIES_MAX, _SAMPLES_MAX = 1600, 500_000
_TUNING_PARTICLES, _TUNING_RUNS = 400, 4


@dataclass(frozen=True)
class Search:
    """The mean localization error for each value of a parameter, on several curves."""

    parameter: str
    values: Sequence[float]
    errors_m: dict[str, Floats]
    chosen: float
    error_m: float  # with the chosen value


def estimate(
    method: Estimator, recordings: Sequence[Recording], tags: TagMap, robot: Robot, time_offset_s: float = 0.0
) -> list[ReaderModel]:
    """The paper's model for each value of its parameter."""
    sightings, _ = sight(recordings, robot, time_offset_s)
    samples = Samples.of(sightings, tags.position, _SAMPLES_MAX)
    models = (grid_models if method == "grid" else knn_models)(
        samples.points(sightings, tags.position), samples.detected
    )
    return [replace(model, time_offset_s=time_offset_s) for model in models]


def mean_error(logs: Sequence[Log], model: ReaderModel, tags: TagMap, robot: Robot, runs: int, seed: int = 0) -> float:
    temperings = [model.for_site.trust.tempering] * runs
    return float(replay_logs(logs, model, tags, robot, temperings, PAPER_PARTICLES, seed).error_m.mean())


def choose(
    models: Sequence[ReaderModel],
    logs: Sequence[Log],
    tags: TagMap,
    robot: Robot,
    runs: int,
    seed: int = 0,
    spread: Spread = map,
) -> tuple[ReaderModel, Floats]:
    """The paper's model that localizes best, at the odometry noise that suits it best, and each model's error."""
    error_of = partial(mean_error, logs, tags=tags, robot=robot, runs=runs, seed=seed)
    errors = np.array(list(spread(error_of, models)))
    options = [_with(models[int(errors.argmin())], odometry=each) for each in _ODOMETRY]
    by_noise = [errors.min(), *spread(error_of, options[1:])]
    return options[np.argmin(by_noise)], errors


def cross_validate(
    method: Estimator,
    recordings: Sequence[Recording],
    tags: TagMap,
    robot: Robot,
    time_offset_s: float = 0.0,
    seed: int = 0,
    progress: Progress = silent,
    spread: Spread = map,
) -> tuple[ReaderModel, Search]:
    """Two-fold: learn on one half of the drives, replay the other, and swap. The final model learns from both."""
    parts = recordings if len(recordings) > 1 else recordings[0].halves()
    folds, (parameter, values) = (parts[0::2], parts[1::2]), PARAMETERS[method]
    logs = [_logs(fold, _INQUIRIES_MAX) for fold in folds]
    if not all(logs):
        raise InputError(f"the drive is too short to choose {parameter} by replaying each half; drive for longer")
    errors, noises = np.empty((2, len(values))), []
    for half, fold in enumerate(folds):
        models = estimate(method, fold, tags, robot, time_offset_s)
        model, errors[half] = choose(models, logs[1 - half], tags, robot, _TUNING_RUNS, seed, spread)
        noises.append(model.trust.odometry if all(each.has_odometry for each in fold) else 1.0)
        progress(f"Choosing {parameter}", (half + 1) / 2)
    best = int(errors.sum(axis=0).argmin())
    curves = {"on the second half": errors[0], "on the first half": errors[1]}
    search = Search(parameter, values, curves, values[best], float(errors[:, best].mean()))
    return _with(estimate(method, recordings, tags, robot, time_offset_s)[best], odometry=max(noises)), search


def tune_trust(
    model: ReaderModel,
    recordings: Sequence[Recording],
    tags: TagMap,
    robot: Robot,
    seed: int,
    progress: Progress,
    spread: Spread = map,
) -> tuple[ReaderModel, Search]:
    """The trust with which the filter is least surprised by the drives' true positions.

    It is found twice: with what the model knows of each of these tags, and without, as for tags that it has not met.
    """
    logs = _logs(recordings, _INQUIRIES_MAX)

    def score(models: Sequence[ReaderModel], temperings: Sequence[float]) -> list[Scores]:
        return list(
            spread(lambda each: replay_logs(logs, each, tags, robot, temperings, _TUNING_PARTICLES, seed), models)
        )

    site, search = _tune(replace(model, chance=model.for_site.chance, site_chance=None), recordings, score)
    progress("Fitting the tempering", 0.5)
    strangers, _ = _tune(replace(model, site=None), recordings, score, site.odometry)
    progress("Fitting the tempering", 1.0)
    return replace(model, trust=strangers, site_trust=site), search


def _tune(
    model: ReaderModel,
    recordings: Sequence[Recording],
    score: Callable[[Sequence[ReaderModel], Sequence[float]], list[Scores]],
    odometry: float | None = None,
) -> tuple[Trust, Search]:
    rssi = np.concatenate([each.journal.reads.rssi_dbm for each in recordings])
    measured = np.isfinite(model.loud_spread_db)
    weakest = float(np.nanpercentile(rssi, 3)) if measured else -70.0
    styles = _STYLES[-1:] if not measured else _STYLES[1:2] if model.site is None else _STYLES
    trusts = [
        Trust(detection=weight, faint_dbm=weakest + margin, odometry=odometry or 1.0) for margin, weight in styles
    ]
    scores = score([replace(model, trust=trust) for trust in trusts], _TEMPERINGS)
    # What was learned of single tags fits these drives too well, so surprise alone would ask for too much trust.
    costs = [each.surprise + (_ERROR_WEIGHT if model.site else 0) * np.log(each.error_m) for each in scores]
    padded = np.pad(costs, ((0, 0), (1, 1)), mode="edge")
    smoothed = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]  # one run is noisy, so its neighbours have a say
    style, step = divmod(int(smoothed.argmin()), len(_TEMPERINGS))
    curves = {f"detections × {trust.detection:g}": each.error_m for trust, each in zip(trusts, scores, strict=True)}
    model = _with(replace(model, trust=trusts[style]), tempering=_TEMPERINGS[step])

    search = Search("tempering", _TEMPERINGS, curves, _TEMPERINGS[step], float(scores[style].error_m[step]))
    if odometry or not all(each.has_odometry for each in recordings):
        return model.trust, search
    options = [_with(model, odometry=each) for each in _ODOMETRY]
    scores = score(options, [search.chosen] * 2)
    best = int(np.argmin([each.surprise.mean() - _CLEARLY * (index == 0) for index, each in enumerate(scores)]))
    return options[best].trust, replace(search, error_m=float(scores[best].error_m.mean()))


def _with(model: ReaderModel, **trust: float) -> ReaderModel:
    return replace(model, trust=model.trust.overridden(**trust))


def _logs(recordings: Sequence[Recording], inquiries_max: int) -> list[Log]:
    """Whole logs rather than the beginnings of many: drift takes time to show."""
    logs: list[Log] = []
    for each in recordings:
        if (left := inquiries_max - sum(len(log.frames) for log in logs)) > 20:
            logs += each.logs(left)
    return logs
