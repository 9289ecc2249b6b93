"""`simulate`: one simulated episode, recorded as a drive."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.evaluation.episode import PolicyFactory
from tagrover.evaluation.figures import episode_row
from tagrover.formats.map_server import write_map
from tagrover.formats.recording import BagRecorder
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.formats.trajectory import write_events, write_track
from tagrover.formats.tum import write_tum
from tagrover.geometry import wrap_angle
from tagrover.jobs.config import AnyPath, Config
from tagrover.jobs.scenario import Scenario
from tagrover.progress import Progress, silent
from tagrover.report.replay import ReplayRecorder
from tagrover.report.run import write_report
from tagrover.rover import Step
from tagrover.sim import Faults, Goods, Store, Truth
from tagrover.world import Event, Frame
from tagrover.world.estimate import TrackLog

_GAPS_NAMED = 5


def simulate(
    *,
    out: AnyPath,
    policy: AnyPath | PolicyFactory = "planner",
    store: AnyPath | Store = "concept",
    seed: int = 0,
    robot: AnyPath | None = None,
    model: AnyPath | None = None,
    known_map: bool | None = None,
    keep_out: AnyPath | None = None,
    speed_mask: AnyPath | None = None,
    goods: int | None = None,
    faults: Sequence[str] | Faults | None = None,
    step_limit: int | None = None,
    safety: bool | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Drive one episode of `evaluate`. The run folder is a drive too: a ROS 2 bag, with its robot file.

    Beside it lie the store's `map.yaml`, the true path in `truth.tum`, and the true tags in `truth-tags.csv`.
    """
    scenario = Scenario.of(
        store, policy, robot, model, keep_out, speed_mask, known_map, goods, faults, step_limit, safety, config
    )
    simulator = scenario.simulator(seed)
    shop, log, moments = simulator.store, TrackLog(), ReplayRecorder()
    truths: list[Truth] = []
    events: list[Event] = []

    def watch(frame: Frame, truth: Truth, step: Step) -> None:
        recorder.write(frame, step.command)
        moments.add(frame, step.estimate, None)
        truths.append(truth)
        events.extend(step.events)
        if step.estimate is not None:
            log.add(step.estimate)

    with new_run(out, *scenario.files) as folder:
        with BagRecorder(folder, shop.robot) as recorder:
            episode, account = scenario.drive(simulator, seed, watch=watch, interruptible=True, progress=progress)
        times, poses = np.array([each.time for each in truths]), np.array([each.map_from_base for each in truths])
        write_tum(folder / "truth.tum", times, poses)
        _write_goods(folder / "truth-tags.csv", shop.goods)
        write_map(folder / "map.yaml", shop.grid)
        write_track(folder, track := log.track())
        write_events(folder, events)
        write_report(
            folder / "report.html",
            title=f"Simulated: {scenario.policy_name} in {shop.name}",
            figures={
                "Tags read": f"{truths[-1].tags_read:,} of {episode.tags:,}",
                "Steps": episode.steps_total,
                "Driven": f"{episode.metres:,.1f} m",
                "Collisions": episode.collisions,
                "Largest pose error": f"{episode.pose_error_max_m:.2f} m",
                "Outcome": account["outcome"],
            },
            grid=shop.grid,
            track=track,
            events=events,
            replay=moments,
            notes=describe_gaps(account["unreached"]),
        )
        story = {"start": poses[0].tolist(), "kidnapped_at": _kidnapping_times(truths)}
        write_summary(folder, "simulate", episode_row(episode) | account | story | scenario.record(seed))
    return open_run(out)


def describe_gaps(gaps: Sequence[dict[str, Any]]) -> list[str]:
    """A line for each of the longest stretches in a summary's `unreached`."""
    lines = [
        f"Gap: {gap['length_m']:g} m around {gap['x']:.1f},{gap['y']:.1f} ({gap['reason']})"
        for gap in gaps[:_GAPS_NAMED]
    ]
    if len(gaps) > _GAPS_NAMED:
        lines.append(f"summary.json lists all {len(gaps)} such stretches as `unreached`")
    return lines


def _kidnapping_times(truths: list[Truth]) -> list[float]:
    return [now.time for before, now in pairwise(truths) if now.kidnapped and not before.kidnapped]


def _write_goods(path: Path, goods: Goods) -> None:
    columns = zip(goods.epc.tolist(), goods.position.tolist(), np.degrees(wrap_angle(goods.yaw)).tolist(), strict=True)
    rows = (f"{epc},{x:.4f},{y:.4f},{z:.4f},{yaw:.1f}\n" for epc, (x, y, z), yaw in columns)
    path.write_text("epc,x,y,z,yaw_deg\n" + "".join(rows), encoding="utf-8")
