"""Kernels of the radio link and the Gen2 inventory. Signals are field amplitudes relative to 1 m in free space."""

import math
from typing import NamedTuple

import numpy as np

from tagrover.geometry import Floats, Ints, Mask
from tagrover.jit import kernel

X, Y, Z, AXIS_X, AXIS_Y, AXIS_Z, GAIN, ECHO_X, ECHO_Y, PHASE = range(10)  # the columns of `tags`
FORWARD, LEFT, HEIGHT, YAW, PATTERN = range(5)  # the columns of `antennas`; the pattern fills the rest
ECHO_CELLS, ECHO_SPACING = 256, 0.025
LOSS_SPACING = 0.1
BUCKET = 2.0
RANGE_MAX = 10.0
_DIPOLE_NULL = 0.1  # the share of power that a real tag still takes along its axis
_BODY_RADIUS, _BODY_NEPERS = 0.2, 1.2


class Scene(NamedTuple):
    tags: Floats  # sorted by bucket
    bucket_starts: Ints  # (rows, columns + 1): where each BUCKET-wide square begins in `tags`
    loss: Floats  # nepers per metre, on cells of LOSS_SPACING
    left: float  # of both lattices
    bottom: float
    echoes: Floats  # (ECHO_CELLS, ECHO_CELLS, 2): a periodic complex Gaussian field of unit power
    echo_level: float
    threshold: float  # the least amplitude that wakes a tag and is heard back
    garbled_share: float


@kernel
def _uniform(state: Ints) -> float:
    """SplitMix64: handing a NumPy Generator to a kernel costs more than a whole dwell."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@kernel
def _paths(
    tags: Floats,
    tag: int,
    echoes: Floats,
    antennas: Floats,
    antenna: int,
    x: float,
    y: float,
    cos: float,
    sin: float,
    wavenumber: float,
) -> tuple[float, float, float, float]:
    """With nothing in the way: the distance, the direct amplitude, and the echoes' real and imaginary parts."""
    dx, dy, dz = tags[tag, X] - x, tags[tag, Y] - y, tags[tag, Z] - antennas[antenna, HEIGHT]
    distance = math.sqrt(dx * dx + dy * dy + dz * dz + 1e-12)
    steps = antennas.shape[1] - PATTERN - 1
    beam = antennas[antenna, PATTERN + int(((dx * cos + dy * sin) / distance + 1) / 2 * steps + 0.5)]
    on_axis = (dx * tags[tag, AXIS_X] + dy * tags[tag, AXIS_Y] + dz * tags[tag, AXIS_Z]) / distance
    direct = beam * math.sqrt(1 - (1 - _DIPOLE_NULL) * on_axis * on_axis) / max(distance, 0.3)
    # Each tag, antenna and channel sees its own part of the field, which the antenna moves through.
    u = (x + tags[tag, ECHO_X] + 1.7 * antenna + 2.0 * wavenumber) / ECHO_SPACING
    v = (y + tags[tag, ECHO_Y] + 2.3 * antenna) / ECHO_SPACING
    i, j = math.floor(u), math.floor(v)
    u, v = u - i, v - j
    real = imaginary = 0.0
    for corner in range(4):
        weight = (u if corner & 1 else 1 - u) * (v if corner & 2 else 1 - v)
        row, column = (j + (corner >> 1)) & (ECHO_CELLS - 1), (i + (corner & 1)) & (ECHO_CELLS - 1)
        real += weight * echoes[row, column, 0]
        imaginary += weight * echoes[row, column, 1]
    spread = 1 / math.sqrt(1 + distance * distance)
    return distance, direct, real * spread, imaginary * spread


@kernel
def _shadow(
    loss: Floats, left: float, bottom: float, people: Floats, x: float, y: float, dx: float, dy: float
) -> float:
    """Nepers lost in fixtures and people between (x, y) and (x + dx, y + dy)."""
    length = math.sqrt(dx * dx + dy * dy) + 1e-9
    samples = int(length / LOSS_SPACING) + 1
    step_u, step_v = dx / (samples * LOSS_SPACING), dy / (samples * LOSS_SPACING)
    u, v = (x - left) / LOSS_SPACING + step_u / 2, (y - bottom) / LOSS_SPACING + step_v / 2
    total = 0.0
    for i in range(samples):
        row = min(max(int(v + i * step_v), 0), loss.shape[0] - 1)
        total += loss[row, min(max(int(u + i * step_u), 0), loss.shape[1] - 1)]
    total *= length / samples
    for i in range(len(people)):
        px, py = people[i, 0] - x, people[i, 1] - y
        if abs(px * dy - py * dx) < _BODY_RADIUS * length and 0 < px * dx + py * dy < length * length:
            total += _BODY_NEPERS
    return total


@kernel
def _field(
    distance: float, direct: float, real: float, imaginary: float, shadow: float, wavenumber: float
) -> tuple[float, float]:
    """The sum of both paths. Echoes go round obstacles, and so lose half as many decibels."""
    around = math.exp(-shadow / 2)
    direct *= around
    angle = wavenumber * distance
    return around * (direct * math.cos(angle) + real), around * (direct * math.sin(angle) + imaginary)


@kernel
def _antenna_pose(antennas: Floats, i: int, move: Floats, share: float) -> tuple[float, float, float, float]:
    """Its x, y and the cosine and sine of its yaw, part of the way through a move (a pose and its change)."""
    x, y, yaw = move[0] + share * move[3], move[1] + share * move[4], move[2] + share * move[5]
    cos, sin, forward, left = math.cos(yaw), math.sin(yaw), antennas[i, FORWARD], antennas[i, LEFT]
    yaw += antennas[i, YAW]
    return x + cos * forward - sin * left, y + sin * forward + cos * left, math.cos(yaw), math.sin(yaw)


@kernel
def dwell(
    scene: Scene,
    antennas: Floats,
    antenna: int,
    people: Floats,
    move: Floats,
    wavenumber: float,
    now: float,
    end: float,
    slot: float,
    pause: float,
    answered: Ints,
    rounds: Ints,
    state: Ints,
    queue: Ints,
    out: Floats,
    count: int,
) -> tuple[int, float]:
    """Inventory with one antenna from `now` to `end`; all times are shares of the move.

    In a round, each tag that has power answers once, in random order, and takes a `slot`; a `pause` ends the round.
    `answered[antenna, tag]` is the round in which it last did. Rows of tag, time, antenna, amplitude and two-way phase
    go into `out` from `count` on. Returns the new count, and the time at which the reader is free.
    """
    tags, echoes, loss, level = scene.tags, scene.echoes, scene.loss, scene.echo_level
    x, y, cos, sin = _antenna_pose(antennas, antenna, move, (now + end) / 2)
    size = 0
    rows, columns = scene.bucket_starts.shape[0], scene.bucket_starts.shape[1] - 1
    first = min(max(int((x - RANGE_MAX - scene.left) / BUCKET), 0), columns)
    last = min(max(int((x + RANGE_MAX - scene.left) / BUCKET) + 1, 0), columns)
    for row in range(max(int((y - RANGE_MAX - scene.bottom) / BUCKET), 0), rows):
        if scene.bottom + row * BUCKET > y + RANGE_MAX:
            break
        for tag in range(scene.bucket_starts[row, first], scene.bucket_starts[row, last]):
            queue[size] = tag
            size += (tags[tag, X] - x) ** 2 + (tags[tag, Y] - y) ** 2 < RANGE_MAX**2

    # The queue is shuffled as it is read, and a tag found dark leaves it: a crowded shelf costs no more than its reads.
    done = 0
    while now < end:
        if done == size:
            done = 0
            rounds[antenna] += 1
            now += pause
            continue
        pick = done + int(_uniform(state) * (size - done))
        tag = np.int64(queue[pick]).item()  # as 32 bits, it would compile `_paths` a second time
        queue[pick], queue[done] = queue[done], tag
        if answered[antenna, tag] == rounds[antenna]:
            done += 1
            continue
        needed = scene.threshold / tags[tag, GAIN]
        distance, direct, real, imaginary = _paths(tags, tag, echoes, antennas, antenna, x, y, cos, sin, wavenumber)
        shadow, awake = 0.0, direct + level * math.sqrt(real * real + imaginary * imaginary) > needed
        if awake:
            shadow = _shadow(loss, scene.left, scene.bottom, people, x, y, tags[tag, X] - x, tags[tag, Y] - y)
            real, imaginary = _field(distance, direct, level * real, level * imaginary, shadow, wavenumber)
            awake = real * real + imaginary * imaginary > needed * needed
        if not awake:
            size -= 1
            queue[done] = queue[size]
            continue
        at_x, at_y, at_cos, at_sin = _antenna_pose(antennas, antenna, move, now)
        distance, direct, real, imaginary = _paths(
            tags, tag, echoes, antennas, antenna, at_x, at_y, at_cos, at_sin, wavenumber
        )
        real, imaginary = _field(distance, direct, level * real, level * imaginary, shadow, wavenumber)
        out[count, 0], out[count, 1], out[count, 2] = tag, now, antenna
        out[count, 3] = max(math.hypot(real, imaginary) * tags[tag, GAIN], scene.threshold)
        out[count, 4] = 2 * math.atan2(imaginary, real) + tags[tag, PHASE]
        answered[antenna, tag] = rounds[antenna]
        count += _uniform(state) >= scene.garbled_share
        done, now = done + 1, now + slot
    return count, now


@kernel
def mark_readable(
    scene: Scene,
    antennas: Floats,
    reachable: Mask,
    left: float,
    bottom: float,
    spacing: float,
    offsets: Ints,
    wavenumber: float,
    out: Mask,
) -> None:
    """Whether each tag wakes for an antenna turned to it from a reachable cell, at one of `offsets` from its own."""
    tags, level, nobody = scene.tags, scene.echo_level, np.empty((0, 5))
    for tag in range(len(tags)):
        home_row, home_column = int((tags[tag, Y] - bottom) / spacing), int((tags[tag, X] - left) / spacing)
        for i in range(len(offsets)):
            row, column = home_row + offsets[i, 0], home_column + offsets[i, 1]
            if not (0 <= row < reachable.shape[0] and 0 <= column < reachable.shape[1] and reachable[row, column]):
                continue
            base_x, base_y = left + (column + 0.5) * spacing, bottom + (row + 0.5) * spacing
            bearing = math.atan2(tags[tag, Y] - base_y, tags[tag, X] - base_x)
            cos, sin = math.cos(bearing), math.sin(bearing)
            for antenna in range(len(antennas)):
                yaw = bearing - antennas[antenna, YAW]
                x = base_x + math.cos(yaw) * antennas[antenna, FORWARD] - math.sin(yaw) * antennas[antenna, LEFT]
                y = base_y + math.sin(yaw) * antennas[antenna, FORWARD] + math.cos(yaw) * antennas[antenna, LEFT]
                distance, direct, real, imaginary = _paths(
                    tags, tag, scene.echoes, antennas, antenna, x, y, cos, sin, wavenumber
                )
                shadow = _shadow(scene.loss, scene.left, scene.bottom, nobody, x, y, tags[tag, X] - x, tags[tag, Y] - y)
                real, imaginary = _field(distance, direct, level * real, level * imaginary, shadow, wavenumber)
                out[tag] |= math.hypot(real, imaginary) * tags[tag, GAIN] > scene.threshold
            if out[tag]:
                break
