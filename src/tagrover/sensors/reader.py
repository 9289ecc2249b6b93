"""What an antenna sees: look-up tables in its frame (Vorst and Zell, section 3.2), with height and signal strength."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tagrover.geometry import Floats
from tagrover.sensors.tags_site import SiteTags
from tagrover.settings import Settings
from tagrover.world import Antenna, Robot

INQUIRY_S = 0.5
CELL_M = 0.1
LAYER_M = 0.2
REACH_M = 8.0
LAYERS = 31
CHANCE_MIN, CHANCE_MAX = 0.002, 0.98  # neither a read nor a miss is ever impossible

Table = NDArray[np.float32]

# Rules of thumb for a retail reader with a 70° patch antenna, straight ahead.
_RANGE_M = 0.25, 0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 9.0, 14.0, 24.0
_CHANCE = 0.9, 0.9, 0.9, 0.8, 0.65, 0.5, 0.25, 0.08, 0.02, 0.0
_RSSI_DBM = -35.0, -41.0, -49.0, -58.0, -62.5, -65.0, -67.5, -69.0, -70.0, -70.0
_SPREAD_DB = 4.0, 4.0, 4.0, 4.0, 3.8, 3.5, 3.0, 3.0, 3.0, 3.0
# The share of that range which is left off the axis, by the angle in half beam widths.
_OFF_AXIS = 0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5
_RANGE_SHARE = 1.0, 0.98, 0.92, 0.83, 0.72, 0.52, 0.38, 0.32


class Trust(Settings):
    """How much of the evidence a filter may believe. Reads are not independent, and faint ones are mostly echoes."""

    tempering: float = Field(default=0.2, gt=0, le=10)  # scales the whole log-likelihood
    detection: float = Field(default=0.2, ge=0, le=1)  # scales that of detections and misses, beside signal strength
    faint_dbm: float = -66.0  # all weaker signals count alike
    odometry: float = Field(default=1.0, gt=0, le=100)  # scales the odometry's variance where tags are the only sensor


@dataclass(frozen=True, eq=False)
class ReaderModel:
    """Tables of shape (pattern, layer, row, column), centred on the antenna.

    Columns run along its axis and rows to its left, `CELL_M` apart; layers run upwards, `LAYER_M` apart. A model with
    one layer ignores height. Antennas of the same beam width share a pattern.
    """

    beams_deg: tuple[float, ...]  # of each pattern
    chance: Table  # of a detection in one inquiry
    rssi_dbm: Table  # to expect of a detection
    spread_db: Table  # its standard deviation; inf where signal strength says nothing
    method: str = "generic"
    inquiry_s: float = INQUIRY_S
    trust: Trust = field(default_factory=Trust)
    port_loss: Mapping[int, float] = field(default_factory=dict)  # a loss puts a tag exp(loss) times as far away
    facing_loss: tuple[float, float, float] = (0.0, 0.0, 0.0)  # times 1, cos a and cos 2a, seen a radians off the face
    time_offset_s: float = 0.0  # add it to a read's time
    mounts: tuple[tuple[Antenna, Antenna], ...] = ()  # each as the robot file stated it, and as it was found to be
    # The tags that calibration met. Their own losses are known, so they have a sharper table and a trust of their own.
    site: SiteTags | None = None
    site_chance: Table | None = None
    site_trust: Trust | None = None

    @classmethod
    def generic(cls, antennas: Sequence[Antenna]) -> Self:
        """For antennas that nobody has calibrated."""
        beams = beams_of(antennas)
        points = table_points()
        chance, rssi, spread = np.stack([rules_of_thumb(points, beam) for beam in beams], axis=1, dtype=np.float32)
        return cls(beams, chance, rssi, spread)

    @classmethod
    def flat(cls, chance: Floats, method: str) -> Self:
        """The paper's kind: one (row, column) table of q(x, y) for all antennas, untempered."""
        table, whole = np.asarray(chance, np.float32)[None, None], Trust(tempering=1, detection=1)
        return cls(beams_of(()), table, np.zeros_like(table), np.full_like(table, np.inf), method, trust=whole)

    def __deepcopy__(self, _: object) -> Self:
        """Copies of a filter share its model, which never changes."""
        return self

    @property
    def reach_m(self) -> float:
        """No tag is read from further away."""
        return self.chance.shape[-1] // 2 * CELL_M

    @property
    def plain(self) -> bool:
        """Whether it is one of the paper's, which take every detection and miss as independent and exact."""
        return self.method in ("grid", "knn", "fixed")

    @cached_property
    def for_site(self) -> Self:
        """The model for the tags of `site`."""
        chance = self.chance if self.site_chance is None else self.site_chance
        return replace(self, chance=chance, trust=self.site_trust or self.trust)

    def loss_of(self, antenna: Antenna) -> float:
        return self.port_loss.get(antenna.port, 0.0)

    def pattern_of(self, antenna: Antenna) -> int:
        return int(np.argmin(np.abs(np.array(self.beams_deg) - antenna.beam_deg)))

    def refine(self, robot: Robot) -> Robot:
        """The robot with its antennas where calibration found them. Any that was moved since stays as stated."""
        found = dict(self.mounts)
        return robot.model_copy(update={"antennas": tuple(found.get(each, each) for each in robot.antennas)})

    def faults_corrected(self, robot: Robot) -> list[str]:
        """A note on corrections so large that a user may since have mended their cause."""
        faults = [
            f"the antenna on port {stated.port} is not where the robot file says"
            for stated, found in zip(robot.antennas, self.refine(robot).antennas, strict=True)
            if math.dist((stated.x, stated.y, stated.z), (found.x, found.y, found.z)) > 0.3
            or abs(math.remainder(stated.yaw_deg - found.yaw_deg, 360)) > 30
        ]
        faults += [f"the reader's clock is off by {-self.time_offset_s:+.1f} s"] * (abs(self.time_offset_s) > 1)
        note = f"The model assumes that {' and that '.join(faults)}. If that was mended, calibrate again."
        return [note] if faults else []

    def look_up(self, table: Table, antenna: Antenna, points: Floats) -> Table:
        """One of the tables at (..., 3) points: ahead of the antenna, to its left and above it."""
        sizes = np.array(table.shape[:0:-1])
        per_metre = np.exp(self.loss_of(antenna)) / np.array([CELL_M, CELL_M, LAYER_M])
        cells = np.clip(np.rint(points * per_metre) + sizes // 2, 0, sizes - 1).astype(np.intp)
        return table[self.pattern_of(antenna), cells[..., 2], cells[..., 1], cells[..., 0]]

    def chance_at(self, antenna: Antenna, points: Floats) -> Table:
        """The chance that one inquiry detects a tag at each of (..., 3) points in the antenna's frame."""
        within = np.hypot(points[..., 0], points[..., 1]) <= self.reach_m
        return self.look_up(self.chance, antenna, points) * within

    def floor_chance(self, antenna: Antenna, heights: Sequence[float] = (0.4, 0.8, 1.2, 1.6)) -> Table:
        """The chance as (row, column), averaged over tags at these heights above the floor."""
        plane = table_points(self.reach_m, layers=1)[0]
        return np.mean([self.chance_at(antenna, plane + np.array([0, 0, z - antenna.z])) for z in heights], axis=0)

    @cached_property
    def packed(self) -> Table:
        """The tables side by side in a last axis, as the kernels read them: see `_reader.py`."""
        chance = np.clip(self.chance, CHANCE_MIN, CHANCE_MAX)
        chance[..., [0, -1], :] = chance[..., [0, -1]] = CHANCE_MIN  # the rim stands for all that lies beyond it
        miss = np.log1p(-chance) - np.log1p(np.float32(-CHANCE_MIN))
        # The mean of max(RSSI, faint): for a Gaussian, softplus is within 0.02 of the spread.
        scale = 0.6 * np.minimum(self.spread_db, 10)
        loudness = self.trust.faint_dbm + scale * np.logaddexp(0, (self.rssi_dbm - self.trust.faint_dbm) / scale)
        return np.stack([np.log(chance), miss, self.rssi_dbm, loudness], axis=-1, dtype=np.float32)

    @cached_property
    def loud_spread_db(self) -> float:
        """One spread for all places: a spread that varied would reward poses for expecting faint signals."""
        loud = self.rssi_dbm >= min(self.trust.faint_dbm + 3, float(self.rssi_dbm.max()))
        return float(np.median(self.spread_db[loud]))


def beams_of(antennas: Sequence[Antenna]) -> tuple[float, ...]:
    return tuple(sorted({antenna.beam_deg for antenna in antennas})) or (Antenna.model_fields["beam_deg"].default,)


def table_points(reach_m: float = REACH_M, layers: int = LAYERS) -> Table:
    """The point that each cell of a pattern stands for, of shape (layer, row, column, 3)."""
    half = round(reach_m / CELL_M)
    across = np.arange(-half, half + 1) * CELL_M
    up, left, ahead = np.meshgrid((np.arange(layers) - layers // 2) * LAYER_M, across, across, indexing="ij")
    return np.stack([ahead, left, up], axis=-1, dtype=np.float32)


def rules_of_thumb(points: Floats, beam_deg: float) -> Floats:
    """The generic chance, RSSI and spread at (..., 3) points, stacked in a first axis."""
    distance = np.maximum(np.linalg.norm(points, axis=-1), CELL_M)
    off_axis = np.degrees(np.arccos(np.clip(points[..., 0] / distance, -1, 1))) / (beam_deg / 2)
    share = np.interp(off_axis * (beam_deg < 360), _OFF_AXIS, _RANGE_SHARE)
    on_axis = np.log(distance / (share * np.interp(beam_deg, (30, 70, 360), (1.3, 1.0, 0.6))))
    return np.array([np.interp(on_axis, np.log(_RANGE_M), each) for each in (_CHANCE, _RSSI_DBM, _SPREAD_DB)])
