"""The simulator as a Gymnasium environment. Importing this module registers `tagrover/Inventory-v0`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from tagrover.errors import InputError
from tagrover.sim.catalogue import make_store
from tagrover.sim.faults import Faults
from tagrover.sim.simulator import Simulator, SimulatorSettings
from tagrover.sim.store import Store
from tagrover.world import OCCUPIED, UNKNOWN, Command, Robot

ENVIRONMENT_ID = "tagrover/Inventory-v0"
Observation = dict[str, Any]
_ODOMETRY_MAX_M = 1e6


class InventoryEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """Read every tag in a store. A name or a floor plan gives a new store at each reset; a Store stays as it is.

    The action is the linear and the angular speed, as shares of the robot's limits. The reward is the share of the
    tags that were newly read, less `collision_cost` for a collision. `simulator.frame` has the reads in full.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    simulator: Simulator

    def __init__(
        self,
        store: str | PathLike[str] | Store = "concept",
        robot: Robot | None = None,
        faults: Faults | Sequence[str] = (),
        settings: SimulatorSettings | None = None,
        step_limit: int | None = None,
        collision_cost: float = 0.01,
        render_mode: str | None = None,
    ) -> None:
        self._source, self._settings = store, settings or SimulatorSettings()
        self._faults = faults if isinstance(faults, Faults) else self._settings.faults.with_named(faults)
        self._step_limit, self._collision_cost, self.render_mode = step_limit, collision_cost, render_mode
        self._robot = robot = make_store(store, robot=robot).robot
        if not robot.lidars or not robot.antennas:
            raise InputError("the environment needs a robot with a lidar and an antenna")
        self._ports = np.array([antenna.port for antenna in robot.antennas])
        self._range_max = np.concatenate([np.full(each.beams, each.range_max, np.float32) for each in robot.lidars])
        most_reads = int(self._settings.step_s * self._settings.radio.reads_per_s) + 2
        extent = np.array([_ODOMETRY_MAX_M, _ODOMETRY_MAX_M, np.pi], np.float32)
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = spaces.Dict(
            ranges=spaces.Box(np.zeros_like(self._range_max), self._range_max),  # no return reads as the greatest
            odometry=spaces.Box(-extent, extent),
            reads=spaces.Box(0, most_reads, self._ports.shape, np.float32),  # for each antenna
            new_tags=spaces.Box(0, most_reads, (1,), np.float32),
            reader_up=spaces.MultiBinary(1),
            bumped=spaces.MultiBinary(1),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """A seed gives the store that `tagrover simulate --seed` has."""
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**63)) if seed is None else seed
        self.simulator = Simulator(make_store(self._source, seed, self._robot), seed, self._faults, self._settings)
        return self._observe(0), self._info()

    def step(self, action: NDArray[np.float32]) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        before, store = self.simulator.truth, self.simulator.store
        command = Command(float(action[0]) * self._robot.speed_max, float(action[1]) * self._robot.turn_rate_max)
        _, truth = self.simulator.step(command)
        new = truth.tags_read - before.tags_read
        reward = new / max(len(store.goods), 1) - self._collision_cost * (truth.collisions - before.collisions)
        out_of_steps = truth.step >= (self._step_limit or store.step_limit)
        return self._observe(new), reward, truth.tags_read == len(store.goods), out_of_steps, self._info()

    def render(self) -> Any:
        """The map from above, with unread tags in red, read ones in green, people in grey and the robot in blue."""
        if self.render_mode is None:
            return None
        from PIL import Image, ImageDraw

        simulator, grid = self.simulator, self.simulator.store.grid
        grey = np.select([grid.cells == OCCUPIED, grid.cells == UNKNOWN], [0, 205], 255).astype(np.uint8)
        image = Image.fromarray(grey).convert("RGB")
        pen, tags = ImageDraw.Draw(image), simulator.store.goods.position[:, :2]
        for points, radius, colour in (
            (tags[simulator.first_read_step < 0], 0.05, "crimson"),
            (tags[simulator.first_read_step >= 0], 0.05, "seagreen"),
            (simulator.people, 0.2, "grey"),
            (simulator.truth.map_from_base[None, :2], self._robot.radius, "royalblue"),
        ):
            for cell in grid.to_cells(points):
                pen.ellipse([*(cell - radius / grid.resolution), *(cell + radius / grid.resolution)], colour)
        return np.array(image)[::-1].copy()

    def _observe(self, new_tags: int) -> Observation:
        frame = self.simulator.frame
        return {
            "ranges": np.minimum(np.concatenate([scan.ranges for scan in frame.scans]), self._range_max),
            "odometry": np.array(frame.odom_from_base, np.float32),
            "reads": (frame.reads.port[:, None] == self._ports).sum(axis=0, dtype=np.float32),
            "new_tags": np.array([new_tags], np.float32),
            "reader_up": np.array([bool(frame.polled)], np.int8),
            "bumped": np.array([frame.bumped], np.int8),
        }

    def _info(self) -> dict[str, Any]:
        truth = self.simulator.truth
        return {"scanned": truth.tags_read / max(len(self.simulator.store.goods), 1), "collisions": truth.collisions}


gymnasium.register(ENVIRONMENT_ID, entry_point=f"{__name__}:InventoryEnv")
