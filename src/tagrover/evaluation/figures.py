"""The figures of many episodes together."""

import math
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from tagrover.evaluation.episode import Episode
from tagrover.formats.table import write_table

_SHARES = "scanned", "scanned_of_readable", "done"
_OTHER_MEANS = "steps", "steps_total", "collisions", "people_hit", "metres", "metres_to_99", "pose_error_mean_m"


def mean_and_interval(values: ArrayLike, highest: float = math.inf) -> tuple[float | None, list[float] | None]:
    """The mean of those values that are not NaN, and Student's 95% interval for it, held between 0 and `highest`."""
    known = np.asarray(values, float)
    known = known[~np.isnan(known)]
    if len(known) < 2:
        return (float(known[0]) if len(known) else None), None
    mean, half = float(known.mean()), float(stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / math.sqrt(len(known)))
    return mean, [max(mean - half, 0.0), min(mean + half, highest)]


def summarize(episodes: Sequence[Episode]) -> dict[str, Any]:
    """The entries of summary.json: means, each with its interval as `<name>_ci95`, and some extremes."""
    summary: dict[str, Any] = {"episodes": len(episodes)}
    for name in _SHARES + _OTHER_MEANS:
        values = [getattr(episode, name) for episode in episodes]
        summary[name], summary[f"{name}_ci95"] = mean_and_interval(values, 1.0 if name in _SHARES else math.inf)
    decisions = np.concatenate([episode.decision_ms for episode in episodes])
    return summary | {
        "scanned_min": min(episode.scanned for episode in episodes),
        "reached_99": sum(not math.isnan(episode.metres_to_99) for episode in episodes) / len(episodes),
        "pose_error_max_m": max(episode.pose_error_max_m for episode in episodes),
        "decision_ms_median": _percentile(decisions, 50),
        "decision_ms_p99": _percentile(decisions, 99),
    }


def episode_row(episode: Episode) -> dict[str, Any]:
    """Its single figures; None for one that it lacks."""
    row = {column.name: getattr(episode, column.name) for column in fields(episode) if column.repr}
    row["decision_ms_p99"] = _percentile(episode.decision_ms, 99)
    return {name: None if isinstance(value, float) and math.isnan(value) else value for name, value in row.items()}


def write_episodes(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    cells = ([round(cell, 6) if isinstance(cell, float) else cell for cell in row.values()] for row in rows)
    write_table(path, list(rows[0]), cells)


def _percentile(values: np.ndarray, percent: float) -> float:
    return float(np.percentile(values, percent)) if len(values) else math.nan
