"""What `simulate` and `evaluate` share: a store, a robot and a policy, from what a user gave."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from tagrover.errors import InputError
from tagrover.evaluation.episode import Episode, PolicyFactory, run_episode
from tagrover.formats.map_server import map_files, read_map
from tagrover.formats.model import read_model
from tagrover.formats.robot import read_robot
from tagrover.interruption import is_partial
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.policies import check_policy, make_pilot, own_folder
from tagrover.navigation.pilot import Pilot
from tagrover.sensors.reader import ReaderModel
from tagrover.sim import STORE_NAMES, Faults, Simulator, Store, make_store
from tagrover.world import OccupancyGrid, Robot

GOODS_MAX, EPISODES_MAX = 2_000_000, 100_000


def episode_seeds(first: int, episodes: int) -> range:
    if not 1 <= episodes <= EPISODES_MAX:
        raise InputError(f"needs at least 1 and at most {EPISODES_MAX:,}, not {episodes:,}", place="--episodes")
    return range(first, first + episodes)


@dataclass(frozen=True)
class Scenario:
    store: AnyPath | Store
    policy: AnyPath | PolicyFactory
    robot: Robot | None
    model: ReaderModel | None
    keep_out: OccupancyGrid | None
    speed_mask: OccupancyGrid | None
    known_map: bool
    goods: int | None
    step_limit: float | None
    config: Config
    inputs: dict[str, Any]
    files: tuple[object, ...]  # for `new_run`

    @classmethod
    def of(
        cls,
        store: AnyPath | Store,
        policy: AnyPath | PolicyFactory,
        robot: AnyPath | None = None,
        model: AnyPath | None = None,
        keep_out: AnyPath | None = None,
        speed_mask: AnyPath | None = None,
        known_map: bool | None = None,
        goods: int | None = None,
        faults: Sequence[str] | Faults | None = None,
        step_limit: int | None = None,
        safety: bool | None = None,
        config: AnyPath | Config | None = None,
    ) -> Self:
        if step_limit == 0 and policy == "random":
            raise InputError("`random` is never done, and so needs a limit", place="--step-limit")
        for flag, number in ("--step-limit", step_limit), ("--goods", goods):
            if number is not None and number < 0:
                raise InputError(f"cannot be {number}", place=flag)
        if goods is not None and goods > GOODS_MAX:
            raise InputError(f"{goods:,} is more than the limit of {GOODS_MAX:,}", place="--goods")
        settings = load_config(config)
        if not callable(policy):
            check_policy(policy, settings)
        faults = faults if isinstance(faults, Faults) else settings.simulator.faults.with_named(faults or ())
        settings = settings.overridden(
            simulator=settings.simulator.overridden(faults=faults),
            navigation=settings.navigation.overridden(safety=safety),
        )
        files = {"robot": robot, "model": model, "keep_out": keep_out, "speed_mask": speed_mask}
        is_plan = store.plan is not None if isinstance(store, Store) else store not in STORE_NAMES
        return cls(
            store,
            policy,
            None if robot is None else _drivable_robot(Path(robot)),
            None if model is None else read_model(model),
            None if keep_out is None else read_map(keep_out),
            None if speed_mask is None else read_map(speed_mask),
            is_plan if known_map is None else known_map,
            goods,
            math.inf if step_limit == 0 else step_limit,
            settings,
            {"store": store.name if isinstance(store, Store) else store} | files,
            (*files.values(), config, None if store in STORE_NAMES else store, own_folder(policy)),
        )

    @property
    def policy_name(self) -> str:
        return getattr(self.policy, "__name__", "custom") if callable(self.policy) else str(self.policy)

    def portable(self) -> tuple[Self, list[Path]]:
        """With absolute paths, and those that each episode opens itself: a floor plan's, and a user's policy."""
        store, policy, files = self.store, self.policy, list[Path]()
        if not isinstance(store, Store) and store not in STORE_NAMES:
            store = Path(store).absolute()
            files += map_files(store)
        if folder := own_folder(policy):
            policy = folder.absolute()
            files.append(policy)
        return replace(self, store=store, policy=policy), files

    def simulator(self, seed: int) -> Simulator:
        if seed < 0:
            raise InputError(f"cannot be {seed}", place="--seed")
        store = make_store(self.store, seed, self.robot, tags=self.goods, keep_out=self.keep_out)
        return Simulator(store, seed, settings=self.config.simulator)

    def drive(
        self, simulator: Simulator, seed: int, endless: bool = False, **options: Any
    ) -> tuple[Episode, dict[str, Any]]:
        """The episode, and the pilot's own account of it. `options` go to `run_episode`.

        An `endless` learned policy drives until the last tag is read or the steps run out, as in the CMRM paper.
        """
        pilots: list[Pilot] = []

        def factory(robot: Robot, **known: Any) -> Pilot:
            masks: dict[str, Any] = {"keep_out": self.keep_out, "speed_mask": self.speed_mask}
            if callable(self.policy):
                pilots.append(Pilot(self.policy(robot, **known), robot, settings=self.config.navigation, **masks))
            else:
                known |= {"model": self.model, "endless": endless}
                pilots.append(make_pilot(self.policy, robot, self.config, **known, **masks))
            return pilots[0]

        if endless:
            options.setdefault("stop_at", 1.0)
        episode = run_episode(
            simulator,
            factory,
            seed=seed,
            known_map=self.known_map,
            step_limit=self.step_limit,
            keep_out=self.keep_out,
            localization=self.config.localization,
            **options,
        )
        cut_short = "every tag was read" if endless and episode.scanned == 1 else "the step limit was reached"
        outcome = pilots[0].outcome if episode.done else "interrupted" if is_partial() else cut_short
        return episode, {"outcome": outcome, "unreached": [asdict(gap) for gap in pilots[0].unreached]}

    def record(self, seed: int) -> dict[str, Any]:
        """The entries of summary.json that say what was run."""
        limit = 0 if self.step_limit == math.inf else self.step_limit
        used = {"policy": self.policy_name, "seed": seed, "known_map": self.known_map, "goods": self.goods}
        tables = self.config.model_dump(include={"simulator", "navigation", "localization"})
        return {"simulated": True, "inputs": self.inputs, "settings": used | {"step_limit": limit} | tables}


def _drivable_robot(path: Path) -> Robot:
    robot = read_robot(path)
    for table, sensors in ("lidar", robot.lidars), ("antenna", robot.antennas):
        if not sensors:
            raise InputError(f"a simulated robot needs at least one [[{table}]] table", path)
    if len({lidar.name for lidar in robot.lidars}) < len(robot.lidars):
        raise InputError("two [[lidar]] tables have the same `name`; give each its own", path)
    return robot
