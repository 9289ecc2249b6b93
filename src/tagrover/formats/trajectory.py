"""A run folder's estimates and events."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tagrover.formats.table import write_table
from tagrover.formats.tum import write_tum
from tagrover.world import Event, Track

_COVARIANCE = "cov_xx", "cov_xy", "cov_xyaw", "cov_yy", "cov_yyaw", "cov_yawyaw"


def write_track(folder: Path, track: Track) -> None:
    """`trajectory.tum` and `estimates.csv`."""
    write_tum(folder / "trajectory.tum", track.time, track.map_from_base)
    covariances = track.covariance[:, *np.triu_indices(3)]
    columns = zip(track.time, track.state, track.reason, track.map_from_base, track.fit, covariances, strict=True)
    rows = (
        [
            f"{time:.6f}",
            state,
            reason,
            *(f"{value:.5f}" for value in pose.tolist()),
            "" if np.isnan(fit) else f"{fit:.3f}",
            *(f"{value:.6g}" for value in covariance.tolist()),
        ]
        for time, state, reason, pose, fit, covariance in columns
    )
    write_table(folder / "estimates.csv", ["time", "state", "reason", "x", "y", "yaw", "fit", *_COVARIANCE], rows)


def write_events(folder: Path, events: Iterable[Event]) -> None:
    """`events.csv`, in time order."""
    rows = ([f"{event.time:.6f}", event.kind, event.reason] for event in sorted(events, key=lambda event: event.time))
    write_table(folder / "events.csv", ["time", "kind", "reason"], rows)
