"""The commissioning checks: gross faults of the installation, which a smooth fit would not get past."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import expit

from tagrover.calibration import field
from tagrover.calibration.recording import Recording
from tagrover.calibration.samples import Samples
from tagrover.errors import InputError
from tagrover.geometry import Floats, compose
from tagrover.sensors.reader import beams_of
from tagrover.stock.sightings import Sightings
from tagrover.world import Antenna, Robot

_METRES_MIN, _TAGS_MIN, _DETECTIONS_MIN = 3.0, 3, 150
_METRES_AMPLE, _TAGS_AMPLE, _DETECTIONS_AMPLE = 15.0, 12, 1500
_DEAD_SHARE = 0.01  # of the busiest antenna's reads
_CLOCK_OFFSETS_S = np.union1d(np.arange(-10, 10.1, 0.5), np.arange(-120.0, 121))
_CLOCK_READS = 1500
_CLEAR_GAIN = 0.12  # in correlation, which a rewiring must bring to each antenna that it touches, on average
_CORRELATION_MIN = 0.35  # of signal strength with the generic model's; detections are noisier
_REWIRINGS_MAX = 60


@dataclass(frozen=True)
class Finding:
    kind: Literal["dead", "weak", "port", "swapped", "turned", "mount", "clock", "survey", "drive", "advice"]
    text: str


Rewiring = tuple[tuple[Antenna, ...], Finding]


@dataclass(frozen=True)
class Wiring:
    antennas: tuple[Antenna, ...]
    findings: list[Finding]
    agreement: float  # of the reads with the generic model; below 1, they are not worth learning from


def check_ports(recordings: Sequence[Recording], robot: Robot) -> tuple[Robot, list[Finding]]:
    """The robot with only its live antennas."""
    reads = np.bincount(np.concatenate([each.journal.reads.port for each in recordings]).clip(0), minlength=1025)
    ports = [antenna.port for antenna in robot.antennas]
    if len(ports) == 1:
        reads[ports[0]], reads[0] = reads[ports[0]] + reads[0], 0
    strangers = [port for port in np.flatnonzero(reads).tolist() if port not in ports]
    if not reads[ports].any():
        heard = f"ports {', '.join(map(str, strangers))}" if any(strangers) else "no named port"
        raise InputError(f"the reads come from {heard}, but the robot's antennas are on {', '.join(map(str, ports))}")
    dead = [port for port in ports if reads[port] < _DEAD_SHARE * reads[ports].max()]
    findings = [
        Finding("dead", f"The antenna on port {port} seems dead: it made {reads[port]:,} of {reads.sum():,} reads.")
        for port in dead
    ] + [
        Finding("port", f"{reads[port]:,} reads came from port {port}, where the robot file has no antenna.")
        for port in strangers
    ]
    live = tuple(antenna for antenna in robot.antennas if antenna.port not in dead)
    return robot.model_copy(update={"antennas": live}), findings


def check_drive(recordings: Sequence[Recording], sightings: Sightings, known: int) -> list[Finding]:
    """Refuses drives that are too poor to learn from. Only tags with numbers below `known` count."""
    tags = sightings.inquiries.tag[sightings.inquiries.tag < known]
    if len(sightings.inquiries.tag) and not len(tags):
        raise InputError("none of its EPCs was read on the drive", place="--tags")
    amounts = (
        (sum(each.metres for each in recordings), _METRES_MIN, _METRES_AMPLE, "metres driven with a trusted pose"),
        (np.count_nonzero(np.bincount(tags)), _TAGS_MIN, _TAGS_AMPLE, "usable tags read"),
        (len(tags), _DETECTIONS_MIN, _DETECTIONS_AMPLE, "detections of them"),
    )
    findings = []
    for amount, least, ample, what in amounts:
        if amount < least:
            raise InputError(f"the drive is too poor to learn from: it has {amount:,.0f} {what}, and needs {least:g}")
        if amount < ample:
            findings.append(Finding("drive", f"The drive is thin: {amount:,.0f} {what}, where {ample:,.0f} is ample."))
    if abs(np.exp(1j * sightings.map_from_base[:, 2]).mean()) > 0.9:
        findings.append(Finding("drive", "The robot hardly turned, so mounts and clock cannot be told apart."))
    return findings


def find_clock_offset(recordings: Sequence[Recording], robot: Robot, position: Floats | None) -> float:
    """To the second: at the right offset, each tag's loudest reads all come from in front of it.

    Without surveyed positions, they at least come from one place.
    """
    mounts = np.zeros((1025, 3))
    for antenna in robot.antennas:
        mounts[[0, antenna.port]] = compose(antenna.base_from_sensor, np.array([0.8, 0, 0]))
    chosen = []
    for each in recordings:
        reads = each.journal.reads
        usable = np.isfinite(reads.time) & (reads.tag < (np.inf if position is None else len(position)))
        reads = reads[usable & (reads.tag % (np.count_nonzero(np.bincount(reads.tag[usable])) // 100 + 1) == 0)]
        if np.isfinite(reads.rssi_dbm).any():
            reads = reads[reads.rssi_dbm >= np.nanpercentile(reads.rssi_dbm, 85)]
        chosen.append(reads[:: len(reads) * len(recordings) // _CLOCK_READS + 1])
    tag = np.concatenate([reads.tag for reads in chosen])
    if not len(tag):
        return 0.0
    scatter = np.full(len(_CLOCK_OFFSETS_S), np.inf)
    pairs = [(each.journal, reads) for each, reads in zip(recordings, chosen, strict=True) if len(each.journal.time)]
    for index, offset in enumerate(_CLOCK_OFFSETS_S):
        posed = np.concatenate([journal.has_pose(reads.time + offset) for journal, reads in pairs])
        if posed.mean() < 0.5:
            continue
        poses = [
            compose(journal.pose_at(reads.time + offset), mounts[reads.port.clip(0, 1024)]) for journal, reads in pairs
        ]
        ahead, tags = np.concatenate(poses)[posed, :2], tag[posed]
        if position is None:
            counts = np.maximum(np.bincount(tags), 1)
            centres = np.column_stack([np.bincount(tags, column) / counts for column in ahead.T])
        else:
            centres = position[:, :2].astype(float)
        # An offset that pushes reads off the drive's end loses second passes, and would win by that alone.
        scatter[index] = np.hypot(*(ahead - centres[tags]).T).mean() / posed.mean()
    clear = scatter.min() < 0.85 * scatter[np.abs(_CLOCK_OFFSETS_S).argmin()]
    return float(_CLOCK_OFFSETS_S[scatter.argmin()]) if clear else 0.0


def check_wiring(sightings: Sightings, locate: Callable[[Sightings], Floats], surveyed: bool) -> Wiring:
    """The antennas as they are really wired: swap two, or turn one, while that clearly explains the reads better.

    `locate` gives the tags' positions, which depend on the wiring where there is no survey.
    """
    samples = Samples.of(sightings, locate(sightings), 8000 * len(sightings.antennas))

    def agreement(antennas: tuple[Antenna, ...]) -> Floats:
        rewired = replace(sightings, antennas=antennas)
        return _agreement(rewired, samples, locate(rewired))

    antennas, findings = sightings.antennas, []
    for _ in range(len(antennas)):
        now, options = agreement(antennas), _rewirings(antennas, turns=surveyed)[:_REWIRINGS_MAX]
        gains = [(agreement(rewired) - now).sum() for rewired, _ in options]
        # Of two rewirings that are nearly as good, a swap is the likelier mistake.
        best = max(
            range(len(options)), key=lambda i: gains[i] * (1 + (options[i][1].kind == "swapped") / 4), default=None
        )
        if best is None or gains[best] < _CLEAR_GAIN * 2:
            break
        antennas = options[best][0]
        findings.append(options[best][1])
    least = _CORRELATION_MIN if np.isfinite(samples.rssi_dbm).any() else _CORRELATION_MIN / 3
    return Wiring(antennas, findings, float(agreement(antennas).mean()) / least)


def find_traded_places(stated: tuple[Antenna, ...], found: Sequence[Antenna]) -> Rewiring | None:
    """A swap of two neighbours is too slight for `check_wiring`, and shows as two mounts trading places."""
    before, after = (
        np.array([[each.x, each.y, each.z, np.exp(1j * np.radians(each.yaw_deg))] for each in antennas])
        for antennas in (stated, found)
    )
    apart = np.linalg.norm(after[:, None] - before, axis=2)
    for i, j in combinations(range(len(stated)), 2):
        if apart[i, j] < apart[i, i] / 2 and apart[j, i] < apart[j, j] / 2:
            return _swapped(stated, i, j)
    return None


def _swapped(antennas: tuple[Antenna, ...], i: int, j: int) -> Rewiring:
    one, other, rewired = antennas[i], antennas[j], list(antennas)
    rewired[i], rewired[j] = other.overridden(port=one.port), one.overridden(port=other.port)
    return tuple(rewired), Finding("swapped", f"Ports {one.port} and {other.port} seem to be swapped.")


def _rewirings(antennas: tuple[Antenna, ...], turns: bool) -> list[Rewiring]:
    options = [_swapped(antennas, i, j) for i, j in combinations(range(len(antennas)), 2)]
    for index, antenna in enumerate(antennas if turns else ()):
        for turn in 90, 180, -90:
            text = f"The antenna on port {antenna.port} seems to point about {turn}° from where the robot file says."
            yaw_deg = (antenna.yaw_deg + turn + 180) % 360 - 180
            turned = *antennas[:index], antenna.overridden(yaw_deg=yaw_deg), *antennas[index + 1 :]
            options.append((turned, Finding("turned", text)))
    return options


def _agreement(sightings: Sightings, samples: Samples, position: Floats) -> Floats:
    """For each antenna, the correlation of its signals with the generic model's; of its detections, if it has none."""
    beams, antenna = beams_of(sightings.antennas), sightings.inquiries.antenna[samples.inquiry]
    pattern = np.array([beams.index(each.beam_deg) for each in sightings.antennas])[antenna]
    values = np.stack([field.generic_values(beam) for beam in beams], axis=1)
    log_odds, rssi = field.evaluate(values, pattern, samples.points(sightings, position))
    loud = np.isfinite(samples.rssi_dbm)
    used, seen, expected = (loud, samples.rssi_dbm, rssi) if loud.any() else (~loud, samples.detected, expit(log_odds))
    rows = [used & (antenna == index) for index in range(len(sightings.antennas))]
    return np.array([_correlation(seen[each], expected[each]) for each in rows])


def _correlation(seen: np.ndarray, expected: Floats) -> float:
    """0 where there is too little to tell."""
    if len(seen) < 30 or seen.min() == seen.max() or expected.min() == expected.max():
        return 0.0
    return float(np.corrcoef(seen, expected)[0, 1])
