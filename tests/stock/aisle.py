"""A robot that drives along the x axis past a shelf on its left, with radio of the plainest kind."""

import numpy as np

from tagrover.formats.robot import write_robot
from tagrover.formats.tum import write_tum
from tagrover.stock.epc import check_digit, encode_sgtin
from tagrover.stock.ledger import Journal
from tagrover.stock.placement import Placement
from tagrover.world import Antenna, EpcIndex, Reads, Robot

ROBOT = Robot.parse({"antennas": [Antenna(port=port, y=0.2, z=z, yaw_deg=90) for port, z in ((1, 0.6), (2, 1.4))]})
US_CHANNELS = 902.75 + 0.5 * np.arange(50)


def gtin(product):
    body = f"00614141{product:05}"
    return body + check_digit(body)


def shelf(count=60, length=8.0):
    """EPCs, five to a product, and their positions."""
    rng = np.random.default_rng(0)
    position = np.c_[np.linspace(1, 1 + length, count), rng.uniform(1.15, 1.25, count), rng.uniform(0.5, 1.5, count)]
    return [encode_sgtin(gtin(item // 5), item) for item in range(count)], position


def drive(epcs, position, *, until_x=10.0, speed=0.2, sign=1, channels=(915.0,), offsets=None, silent=(0, 0), seed=0):
    """`offsets` is the phase that each channel adds, and `silent` a range of x in which the reader is down."""
    rng = np.random.default_rng(seed)
    time = np.arange(0, until_x / speed, 0.1)
    path = np.c_[speed * time, 0 * time, 0 * time]
    when = np.sort(rng.uniform(0, time[-1], int(time[-1] * 8 * len(epcs))))
    tag, port = rng.integers(len(epcs), size=len(when)), rng.integers(1, 3, len(when))
    offset = position[tag] - np.c_[speed * when, np.full(len(when), 0.2), 0.8 * port - 0.2]
    distance = np.linalg.norm(offset, axis=1)
    rssi = -49 - 30 * np.log10(distance) + 22 * (offset[:, 1] / distance - 1) + rng.normal(0, 2, len(when))
    channel = rng.permutation(len(channels))[(when / 0.2).astype(int) % len(channels)]
    mhz = np.array(channels)[channel]
    phase = 4 * np.pi * distance * mhz / 299.79 + tag + port + (0 if offsets is None else offsets[channel])
    phase = sign * phase + rng.normal(0, 0.15, len(when)) + np.pi * (rng.random(len(when)) < 0.2)
    heard = (rssi > -70) & ~((speed * when > silent[0]) & (speed * when < silent[1]))
    reads = Reads.of(EpcIndex(epcs), tag, when, port, rssi, phase % (2 * np.pi), mhz)[heard]
    return Journal(reads, time, path, path * np.nan, time > 0, {1: time > 0, 2: time > 0})


def roughly(position, sigma=0.15):
    errors = np.random.default_rng(1).normal(0, sigma, position.shape)
    return Placement(position + errors, np.tile(np.eye(3) * sigma**2, (len(position), 1, 1)))


def errors(position, truth):
    return np.hypot(*(position - truth)[:, :2].T)


def save(folder, journal):
    folder.mkdir()
    reads = journal.reads
    columns = reads.time, np.array(reads.epcs.names)[reads.tag], reads.port, reads.rssi_dbm, reads.phase
    rows = (
        f"{t:.4f},{epc},{port},{rssi:.1f},{phase:.4f},915\n" for t, epc, port, rssi, phase in zip(*columns, strict=True)
    )
    (folder / "reads.csv").write_text("time,epc,antenna,rssi_dbm,phase_rad,frequency_mhz\n" + "".join(rows))
    write_tum(folder / "poses.tum", journal.time, journal.map_from_base)
    write_robot(folder / "robot.toml", ROBOT)
    return folder
