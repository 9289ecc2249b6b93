"""One simulated drive under a policy, and its figures."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from tagrover.geometry import Floats
from tagrover.interruption import until_interrupted
from tagrover.localization.localizer import Localizer, TrustedPoses
from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.settings import LocalizationSettings
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.navigation.policy import Policy
from tagrover.progress import Progress, silent
from tagrover.rover import Bookkeeper, Rover, Step
from tagrover.sim import Simulator, Truth
from tagrover.world import Command, Estimate, Frame, OccupancyGrid

PolicyFactory = Callable[..., Policy]
"""Called as `make_policy(robot, grid=the map or None, seed=seed)`, and so with nothing that a robot would not know."""


@dataclass(frozen=True, eq=False)
class Episode:
    """`scanned`, `steps` and `collisions` are the three figures of Wu et al., "CMRM", section IV-A."""

    seed: int
    tags: int
    scanned: float  # the share of all tags that were read
    scanned_of_readable: float  # of those that answer from some reachable pose
    steps: int  # until the last tag was read, else the limit
    steps_total: int
    collisions: int
    people_hit: int
    metres: float
    metres_to_99: float  # until 99% of the tags were read; NaN if they never were
    pose_error_mean_m: float
    pose_error_max_m: float
    from_start_m: float  # where the robot ended
    done: bool  # whether the policy ended the drive
    decision_ms: Floats = field(repr=False)  # processor time of each


def run_episode(
    simulator: Simulator,
    make_policy: PolicyFactory,
    *,
    seed: int = 0,
    known_map: bool = False,
    step_limit: float | None = None,
    stop_at: float | None = None,
    keep_out: OccupancyGrid | None = None,
    localizer: Localizer | None = None,
    localization: LocalizationSettings | None = None,
    ledger: Bookkeeper | None = None,
    watch: Callable[[Frame, Truth, Step], object] | None = None,
    interruptible: bool = False,
    progress: Progress = silent,
) -> Episode:
    """Drive a new simulator until the policy is done, a share `stop_at` of the tags is read, or the steps run out.

    The limit is the store's unless given; `math.inf` is none. The robot knows where it starts. It then localizes on
    the store's map if that is known, else by scan matching, unless a `localizer` is given; `TrustedPoses()` gets the
    true poses, for tuning. `keep_out` only says which tags count as readable. `watch` sees every step.
    Ctrl-C ends an `interruptible` episode after the step at hand.
    """
    store = simulator.store
    grid = store.grid if known_map else None
    if localizer is None and grid is not None:
        localizer = MonteCarloLocalizer(grid, store.robot, store.start.copy(), localization, seed)
    localizer = localizer or ScanMatchingLocalizer(store.start.copy(), store.robot)
    policy = _Timed(make_policy(store.robot, grid=grid, seed=seed))
    rover = Rover(localizer, ledger, policy)
    limit, tags = store.step_limit if step_limit is None else step_limit, len(store.goods)

    frame, truth = simulator.frame, simulator.truth
    errors, metres_to_99, step = [], math.nan, None
    for _ in until_interrupted(count()) if interruptible else count():
        if step is not None:
            frame, truth = simulator.step(step.command)
        if isinstance(localizer, TrustedPoses):
            frame = replace(frame, map_from_base=truth.map_from_base.copy())
        step = rover.step(frame)
        if step.estimate is not None:
            errors.append(math.dist(step.estimate.map_from_base[:2], truth.map_from_base[:2]))
        if watch is not None:
            watch(frame, truth, step)
        if math.isnan(metres_to_99) and truth.tags_read >= 0.99 * tags:
            metres_to_99 = truth.metres
        if policy.done or truth.step >= limit or (stop_at is not None and truth.tags_read >= stop_at * tags):
            break
        if truth.step % 100 == 0:
            progress("Driving", max(truth.step / limit, 0.9 * truth.tags_read / max(tags, 1)))

    read, readable = simulator.first_read_step >= 0, simulator.readable(keep_out)
    unfinished = truth.step if math.isinf(limit) else int(limit)
    return Episode(
        seed=seed,
        tags=tags,
        scanned=_mean(read),
        scanned_of_readable=_mean(read[readable]),
        steps=int(simulator.first_read_step.max(initial=0)) if read.all() else unfinished,
        steps_total=truth.step,
        collisions=truth.collisions,
        people_hit=truth.people_hit,
        metres=truth.metres,
        metres_to_99=metres_to_99,
        pose_error_mean_m=_mean(np.array(errors)),
        pose_error_max_m=max(errors, default=math.nan),
        from_start_m=math.dist(truth.map_from_base[:2], store.start[:2]),
        done=policy.done,
        decision_ms=1000 * np.array(policy.seconds),
    )


class _Timed:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.seconds: list[float] = []

    @property
    def done(self) -> bool:
        return self._policy.done

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        began = time.thread_time()  # a cluster's worker may run other episodes in other threads
        command = self._policy.decide(frame, estimate)
        self.seconds.append(time.thread_time() - began)
        return command


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan
