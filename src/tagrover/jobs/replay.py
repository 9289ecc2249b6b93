"""Running the streaming core over a recorded drive."""

from array import array
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from tagrover.formats.drive import Drive
from tagrover.formats.trajectory import write_events, write_track
from tagrover.interruption import until_interrupted
from tagrover.localization.localizer import Localizer
from tagrover.progress import Progress, silent
from tagrover.report.replay import ReplayRecorder
from tagrover.rover import Bookkeeper, Rover
from tagrover.world import Event, Track
from tagrover.world.estimate import TrackLog


@dataclass(frozen=True)
class Replay:
    track: Track
    events: list[Event]
    moments: ReplayRecorder  # for the report
    step_ms: np.ndarray = field(repr=False)

    def write(self, folder: Path) -> None:
        write_track(folder, self.track)
        write_events(folder, self.events)

    def summary(self) -> dict[str, Any]:
        """The entries of summary.json."""
        track = self.track
        if not len(track):
            return {"estimates": 0}
        driven = track.tracking[1:] & track.tracking[:-1]
        fits = track.fit[np.isfinite(track.fit)]
        step_ms = self.step_ms[1:] if len(self.step_ms) > 1 else self.step_ms  # the first loads the compiled code
        return {
            "estimates": len(track),
            "duration_s": float(track.time[-1] - track.time[0]),
            "distance_m": float(np.hypot(*np.diff(track.map_from_base[:, :2], axis=0)[driven].T).sum()),
            "tracking": float(track.tracking.mean()),
            "fit_median": float(np.median(fits)) if len(fits) else None,
            "kidnappings": sum(event.kind == "kidnapped" for event in self.events),
            "last_state": str(track.state[-1]),
            "last_reason": track.reason[-1],
            "last_pose": track.map_from_base[-1].tolist(),
            "step_ms_median": float(np.median(step_ms)),
            "step_ms_mean": float(step_ms.mean()),
            "step_ms_p99": float(np.percentile(step_ms, 99)),
        }

    def headlines(self) -> dict[str, Any]:
        """The same for a report."""
        summary = self.summary()
        if not summary["estimates"]:
            return {}
        return {
            "Driven": f"{summary['distance_m']:,.1f} m",
            "Duration": f"{summary['duration_s'] / 60:,.1f} min",
            "Tracking": f"{summary['tracking']:.1%}",
            "Median fit": summary["fit_median"] and f"{summary['fit_median']:.2f}",
            "Kidnappings": summary["kidnappings"],
            "Median step": f"{summary['step_ms_median']:.2f} ms",
        }


def replay(drive: Drive, localizer: Localizer, ledger: Bookkeeper | None = None, progress: Progress = silent) -> Replay:
    rover, log, moments = Rover(localizer, ledger), TrackLog(), ReplayRecorder()
    events: list[Event] = []
    step_s = array("d")
    for frame in until_interrupted(drive.frames(progress)):
        began = perf_counter()
        step = rover.step(frame)
        if step.estimate is not None:
            step_s.append(perf_counter() - began)
            log.add(step.estimate)
        events += step.events
        moments.add(frame, step.estimate, getattr(localizer, "particles", None))
    return Replay(log.track(), events, moments, 1000 * np.array(step_s))
