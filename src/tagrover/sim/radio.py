"""A UHF RFID reader, from the link budget and the Gen2 protocol. It shares nothing with the learned reader model."""

import math
from functools import cache

import numpy as np
from pydantic import Field, PositiveFloat

from tagrover.geometry import Floats, Ints, Mask
from tagrover.settings import Settings
from tagrover.sim import _radio
from tagrover.sim.fixtures import MATTER_SPACING
from tagrover.sim.floor import SPACING
from tagrover.sim.store import Store
from tagrover.world import NO_READS, Antenna, EpcIndex, OccupancyGrid, Reads

_WAVENUMBER_PER_MHZ = 2 * math.pi / 299.792458
_FREE_SPACE_AT_1_M_DB = -31.7
_DIPOLE_GAIN_DB, _POLARIZATION_LOSS_DB = 2.15, 3.0
_CABLE_M = 3.0  # electrical length, which turns a hop into a phase shift


class RadioSettings(Settings):
    """The defaults agree with recordings of a reader with three antennas among shelves."""

    power_dbm: float = Field(default=30.0, ge=0, le=40)
    system_loss_db: float = 10.8  # each way: cables, mismatch, and the item that the tag is on
    tag_sensitivity_dbm: float = -18.0
    backscatter_loss_db: float = 3.7  # of a tag that is just awake
    saturation: float = Field(default=0.55, ge=0, le=1)  # further loss for each dB beyond that, which its chip shunts
    reader_sensitivity_dbm: float = -80.0
    back_lobe_db: float = Field(default=-24.0, lt=-3.5)
    echo_db: float = 3.5  # all reflections together, against an isotropic antenna's direct path
    reads_per_s: float = Field(default=240.0, gt=0, le=5000)
    garbled_share: float = Field(default=0.12, ge=0, le=1)  # of replies, which take their time and give no read
    round_pause_s: float = Field(default=0.02, ge=0.001)
    dwell_s: float = Field(default=0.17, ge=0.001)  # on each antenna in turn
    channels_mhz: tuple[PositiveFloat, ...] = Field(default=tuple(902.75 + 0.5 * i for i in range(50)), min_length=1)
    hop_s: float = Field(default=0.2, ge=0.001)
    rssi_sigma_db: float = Field(default=0.7, ge=0)
    phase_sigma: float = Field(default=0.1, ge=0)
    phase_jump_share: float = Field(default=0.2, ge=0, le=1)  # of reads that are off by 180°
    phase_rises_with_range: bool = True


class Radio:
    """The store's goods as the robot's reader hears them."""

    def __init__(self, store: Store, rng: np.random.Generator, settings: RadioSettings | None = None) -> None:
        self.settings = settings = settings or RadioSettings()
        self.epcs = EpcIndex()
        self.ports = tuple(antenna.port for antenna in store.robot.antennas)
        self._store, self._rng = store, rng
        one_way_db = _FREE_SPACE_AT_1_M_DB + _DIPOLE_GAIN_DB - _POLARIZATION_LOSS_DB - settings.system_loss_db
        waking_db = settings.tag_sensitivity_dbm - settings.power_dbm - one_way_db
        self._rssi_slope = 2 - settings.saturation
        self._rssi_at_1_m = (
            settings.power_dbm + 2 * one_way_db - settings.backscatter_loss_db + settings.saturation * waking_db
        )
        threshold_db = max(waking_db, (settings.reader_sensitivity_dbm - self._rssi_at_1_m) / self._rssi_slope)
        self._goods_row, self._scene = _scene(store, settings, 10 ** (threshold_db / 20))
        self._antennas = np.array([_antenna_row(each, settings.back_lobe_db) for each in store.robot.antennas], ndmin=2)
        self._port_column = np.array(self.ports, np.int16)
        self._port_phase = rng.uniform(0, 2 * np.pi, len(self.ports)).tolist()
        self._hops = rng.permutation(settings.channels_mhz).tolist()
        self._numbers = np.full(len(store.goods), -1, np.int32)
        self._answered = np.full((len(self.ports), len(store.goods)), -1, np.int32)
        self._rounds = np.zeros(len(self.ports), np.int32)
        self._queue = np.empty(len(store.goods) + 1, np.int32)
        self._state = rng.integers(2**63, size=1, dtype=np.uint64)
        self._free_at = 0.0

    def listen(self, move: Floats, start: float, duration: float, people: Floats, epoch: float) -> tuple[Reads, Ints]:
        """The reads during a move (a pose and its change), and their rows in the store's goods."""
        settings = self.settings
        out = np.empty((int(duration * settings.reads_per_s) + 2, 6))
        slot, pause = 1 / (settings.reads_per_s * duration), settings.round_pause_s / duration
        now, count = max(self._free_at, start + 1e-4), 0
        while self.ports and now < start + duration - 1e-4:
            turn, hop = int(now / settings.dwell_s + 1e-6), int(now / settings.hop_s + 1e-6)
            end = min(start + duration, (turn + 1) * settings.dwell_s, (hop + 1) * settings.hop_s)
            antenna, frequency, first = turn % len(self.ports), self._hops[hop % len(self._hops)], count
            wavenumber = frequency * _WAVENUMBER_PER_MHZ
            count, free_at = _radio.dwell(
                self._scene, self._antennas, antenna, people, move, wavenumber,
                (now - start) / duration, (end - start) / duration, slot, pause,
                self._answered, self._rounds, self._state, self._queue, out, count,
            )  # fmt: skip
            out[first:count, 4] += self._port_phase[antenna] + 2 * _CABLE_M * wavenumber
            out[first:count, 5] = frequency
            now = self._free_at = max(start + free_at * duration, end)
        if not count:
            return NO_READS, self._goods_row[:0]
        tag, share, antennas, amplitude, phase, frequencies = out[:count].T
        rows = self._goods_row[tag.astype(np.intp)]
        noise = self._rng.standard_normal((2, count))
        rssi = self._rssi_at_1_m + 20 * self._rssi_slope * np.log10(amplitude) + settings.rssi_sigma_db * noise[0]
        phase += settings.phase_sigma * noise[1] + np.pi * (self._rng.random(count) < settings.phase_jump_share)
        steps = np.rint(phase * ((2048 if settings.phase_rises_with_range else -2048) / np.pi)) % 4096
        reads = Reads(
            self.epcs,
            self._number(rows),
            epoch + start + share * duration,
            self._port_column[antennas.astype(np.intp)],
            (np.rint(2 * rssi) / 2).astype(np.float32),
            (steps * (np.pi / 2048)).astype(np.float32),
            frequencies.astype(np.float32),
            np.ones(count, np.int32),
        )
        return reads, rows

    def readable(self, keep_out: OccupancyGrid | None = None) -> Mask:
        """Which goods answer from some pose that the robot can reach, tried every 0.1 m on the middle channel."""
        floor = self._store.floor
        reachable = floor.reachable.copy()
        if keep_out is not None:
            reachable[floor.reachable] = keep_out.at(floor.points(floor.reachable)) < 100
            reachable = floor.connected(reachable)
        found, readable = np.zeros((2, len(self._goods_row)), bool)
        if self.ports:
            wavenumber = float(np.median(self._hops)) * _WAVENUMBER_PER_MHZ
            left, bottom = floor.corner
            _radio.mark_readable(
                self._scene, self._antennas, reachable, left, bottom, SPACING, _nearest_first(), wavenumber, found
            )
        readable[self._goods_row] = found
        return readable

    def _number(self, rows: Ints) -> np.ndarray:
        """EPCs are numbered as they are first read, so that a number says nothing of the goods not yet found."""
        numbers = self._numbers[rows]
        if numbers.min() < 0:
            new = rows[numbers < 0]
            self._numbers[new] = self.epcs.add(self._store.goods.epc[new].tolist())
            numbers = self._numbers[rows]
        return numbers


def _antenna_row(antenna: Antenna, back_lobe_db: float) -> Floats:
    """The mount, then the amplitude gain at even steps of the cosine of the angle off the axis."""
    cosine = np.linspace(-1, 1, 513)
    power = np.ones_like(cosine)
    if antenna.beam_deg < 360:
        floor = 10 ** (back_lobe_db / 10)
        exponent = math.log((0.5 - floor) / (1 - floor)) / math.log(math.cos(math.radians(antenna.beam_deg / 4)) ** 2)
        power = floor + (1 - floor) * ((1 + cosine) / 2) ** exponent
    # Even steps of the cosine are equal solid angles, so this conserves the radiated power.
    return np.r_[antenna.x, antenna.y, antenna.z, math.radians(antenna.yaw_deg), np.sqrt(power / power.mean())]


def _scene(store: Store, settings: RadioSettings, threshold: float) -> tuple[Ints, _radio.Scene]:
    """The row in the store's goods of each of the scene's tags, and the scene."""
    goods = store.goods
    extent = np.vstack([goods.position[:, :2], store.solids[:, :2], store.solids[:, 2:4], store.start[:2]])
    margin = store.solids[:, 4].max(initial=0) + 0.5
    corner = extent.min(axis=0) - margin
    size = extent.max(axis=0) + margin - corner
    loss = np.zeros((size[::-1] / _radio.LOSS_SPACING).astype(int) + 1, np.float32)
    for fixture in store.fixtures:
        column, row = ((fixture.matter - corner) / _radio.LOSS_SPACING).astype(int).T
        nepers = fixture.loss_db_per_m * math.log(10) / 20
        np.add.at(loss, (row, column), np.float32(nepers * (MATTER_SPACING / _radio.LOSS_SPACING) ** 2))

    columns, rows = (size / _radio.BUCKET).astype(int) + 1
    bucket = ((goods.position[:, :2] - corner) / _radio.BUCKET).astype(int) @ [1, columns]
    order = np.argsort(bucket, kind="stable")
    starts = np.searchsorted(bucket[order], np.arange(rows)[:, None] * columns + np.arange(columns + 1))
    level = np.cos(goods.roll)
    axis = np.c_[-np.sin(goods.yaw) * level, np.cos(goods.yaw) * level, np.sin(goods.roll)]
    # A tag's echoes and phase follow from where and how it lies, so that every drive meets the same ones.
    hashed = np.c_[goods.position, goods.roll] @ np.sqrt(np.arange(12).reshape(4, 3) + 2.5) * 997 % 1
    period = _radio.ECHO_CELLS * _radio.ECHO_SPACING
    tags = np.c_[goods.position, axis, 10 ** (-goods.detuning_db / 20), hashed * [period, period, 2 * np.pi]]
    tags = np.ascontiguousarray(tags[order])
    levels = 10 ** (settings.echo_db / 20), threshold, settings.garbled_share
    return order, _radio.Scene(tags, starts, loss, corner[0], corner[1], _echoes(), *levels)


@cache
def _echoes() -> Floats:
    """Plane waves from all directions with random phases: Rayleigh fading that changes within half a wavelength."""
    rng = np.random.default_rng(915)
    along = 2 * np.pi * np.fft.fftfreq(_radio.ECHO_CELLS, _radio.ECHO_SPACING)
    level_share = np.hypot(along, along[:, None]) / (915 * _WAVENUMBER_PER_MHZ)
    field = np.fft.ifft2(((level_share > 0.6) & (level_share < 1)) * np.exp(2j * np.pi * rng.random(level_share.shape)))
    return (np.stack([field.real, field.imag], axis=-1) / field.std()).astype(np.float32)


@cache
def _nearest_first() -> Ints:
    reach = int(_radio.RANGE_MAX / SPACING)
    offsets = np.argwhere(np.ones((2 * reach + 1,) * 2)) - reach
    distance = np.hypot(*offsets.T)
    return np.ascontiguousarray(offsets[np.argsort(distance)[: np.sum(distance < reach)]])
