"""Choosing a model's parameters by replay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tagrover.calibration.estimators import GRID_CELLS_M, NEIGHBOURS, grid_models, knn_models
from tagrover.calibration.recording import Log, Recording, sight
from tagrover.calibration.replay import replay_logs
from tagrover.calibration.samples import Samples
from tagrover.geometry import Floats
from tagrover.progress import Progress, silent
from tagrover.sensors.reader import ReaderModel, Trust
from tagrover.world import Robot, TagMap

Estimator = Literal["grid", "knn"]
PARAMETERS: dict[str, tuple[str, Sequence[float]]] = {"grid": ("λ (m)", GRID_CELLS_M), "knn": ("k", NEIGHBOURS)}
PAPER_PARTICLES = 300

_TEMPERINGS = 0.05, 0.1, 0.2, 0.4, 0.8
# Decibels above the weakest reads that count as faint, with the weight of detections and misses.
_STYLES = (5.0, 0.05), (2.0, 0.25), (0.0, 1.0)
_INQUIRIES_MAX, _SAMPLES_MAX = 1600, 500_000
_TUNING_PARTICLES, _TUNING_RUNS = 500, 4


@dataclass(frozen=True)
class Search:
    """The mean localization error for each value of a parameter, on several curves."""

    parameter: str
    values: Sequence[float]
    errors_m: dict[str, Floats]
    chosen: float
    error_m: float  # for a cross-validated search, on the halves that had no part in the model or the choice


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
    temperings = [model.trust.tempering] * runs
    return float(replay_logs(logs, model, tags, robot, temperings, PAPER_PARTICLES, seed).error_m.mean())


def cross_validate(
    method: Estimator,
    recordings: Sequence[Recording],
    tags: TagMap,
    robot: Robot,
    time_offset_s: float = 0.0,
    seed: int = 0,
    progress: Progress = silent,
) -> tuple[ReaderModel, Search]:
    """Two-fold, as in the paper: learn and choose on one half of the drives, validate on the other, and swap.

    The model that is returned learns from both halves, with the value that did best on both together.
    """
    parts = recordings if len(recordings) > 1 else recordings[0].halves()
    folds, (parameter, values) = (parts[0::2], parts[1::2]), PARAMETERS[method]
    logs = [_logs(fold, _INQUIRIES_MAX) for fold in folds]
    errors, validated = np.empty((2, len(values))), []
    for half, fold in enumerate(folds):
        models = estimate(method, fold, tags, robot, time_offset_s)
        for index, model in enumerate(models):
            errors[half, index] = mean_error(logs[half], model, tags, robot, _TUNING_RUNS, seed)
            progress(f"Choosing {parameter}", (half * len(values) + index + 1) / errors.size)
        validated.append(mean_error(logs[1 - half], models[errors[half].argmin()], tags, robot, _TUNING_RUNS, seed))
    best = int(errors.sum(axis=0).argmin())
    curves = {"first half": errors[0], "second half": errors[1]}
    search = Search(parameter, values, curves, values[best], float(np.mean(validated)))
    return estimate(method, recordings, tags, robot, time_offset_s)[best], search


def tune_trust(
    model: ReaderModel, recordings: Sequence[Recording], tags: TagMap, robot: Robot, seed: int, progress: Progress
) -> tuple[ReaderModel, Search]:
    """The trust with which the filter is least surprised by the drives' true positions."""
    rssi = np.concatenate([each.journal.reads.rssi_dbm for each in recordings])
    measured = np.isfinite(model.loud_spread_db)
    weakest = float(np.nanpercentile(rssi, 3)) if measured else -70.0
    styles = _STYLES if measured else _STYLES[-1:]
    trusts = [Trust(detection=weight, faint_dbm=weakest + margin) for margin, weight in styles]
    logs, scores = _logs(recordings, _INQUIRIES_MAX), []
    for trust in trusts:
        scores.append(replay_logs(logs, replace(model, trust=trust), tags, robot, _TEMPERINGS, _TUNING_PARTICLES, seed))
        progress("Fitting the tempering", len(scores) / len(trusts))
    # One run is noisy, so its neighbours have a say.
    surprise = np.pad([each.surprise for each in scores], ((0, 0), (1, 1)), mode="edge")
    smoothed = surprise[:, :-2] + 2 * surprise[:, 1:-1] + surprise[:, 2:]
    style, step = divmod(int(smoothed.argmin()), len(_TEMPERINGS))
    curves = {f"detections × {trust.detection:g}": each.error_m for trust, each in zip(trusts, scores, strict=True)}
    search = Search("tempering", _TEMPERINGS, curves, _TEMPERINGS[step], float(scores[style].error_m[step]))
    return replace(model, trust=trusts[style].overridden(tempering=search.chosen)), search


def _logs(recordings: Sequence[Recording], inquiries_max: int) -> list[Log]:
    """Whole logs rather than the beginnings of many: drift takes time to show."""
    logs: list[Log] = []
    for each in recordings:
        if (left := inquiries_max - sum(len(log.frames) for log in logs)) > 20:
            logs += each.logs(left)
    return logs
