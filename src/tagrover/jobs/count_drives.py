"""The first part of `count`: each drive replayed into a journal, and all of them brought into one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.drive import Drive, open_drive
from tagrover.geometry import Pose, compose
from tagrover.interruption import is_partial
from tagrover.jobs.batch import absolute, map_drives
from tagrover.jobs.config import AnyPath, Config
from tagrover.jobs.localizers import check_senses, make_localizer, start_pose
from tagrover.jobs.replay import Replay, replay
from tagrover.localization.localizer import Localizer, TrustedPoses
from tagrover.localization.mapping import MappingAtPoses
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.progress import Progress
from tagrover.report.replay import ReplayRecorder
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.alignment import find_time_offset
from tagrover.stock.ledger import Journal, Ledger
from tagrover.stock.locating import find_drive_frames
from tagrover.stock.registration import moved_journal
from tagrover.stock.smoothing import smooth_path
from tagrover.stock.viewpoints import antenna_numbers
from tagrover.world import EpcIndex, Event, OccupancyGrid, Robot, TagMap, Track

OWN_FRAME = "scan matching"
_SLIPPED_S = 1.0  # less is within what the goods' own errors can fake


@dataclass(frozen=True)
class Setting:
    """What is known of the shop before the drives."""

    grid: OccupancyGrid | None
    landmarks: TagMap | None  # in the frame of `grid`, if there is one
    survey: TagMap | None
    model: ReaderModel | None  # None for the generic one
    config: Config
    seed: int


@dataclass(frozen=True)
class Driven:
    name: str
    journal: Journal
    robot: Robot  # with its antennas as the reader model found them
    replay: Replay
    poses_from: str  # "the drive", "the map", "tags", OWN_FRAME, or "nowhere"
    grid: OccupancyGrid | None  # built from its scans, where no map was given
    time_offset_s: float
    notes: list[str]

    def moved(self, new_from_old: Pose) -> "Driven":
        if not new_from_old.any():
            return self
        track, (cos, sin) = self.replay.track, (np.cos(new_from_old[2]), np.sin(new_from_old[2]))
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        poses = compose(new_from_old, track.map_from_base)
        track = replace(track, map_from_base=poses, covariance=turn @ track.covariance @ turn.T)
        return replace(
            self,
            journal=moved_journal(new_from_old, self.journal),
            replay=replace(self.replay, track=track, moments=ReplayRecorder()),
            grid=self.grid and replace(self.grid, map_from_grid=compose(new_from_old, self.grid.map_from_grid)),
        )


def drive_through_all(
    paths: Sequence[AnyPath],
    sources: dict[str, Any],
    start: Sequence[float] | None,
    setting: Setting,
    epcs: EpcIndex,
    workers: int | None,
    cluster: str | None,
    progress: Progress,
) -> list[Driven]:
    """`sources` go to `open_drive`, and `start` is the first drive's. The tags come numbered in `epcs`."""
    if not paths and sources["reads"] is None:
        raise InputError("needs a drive, or a reader's export as --reads")
    files = {name: absolute(sources[name]) for name in ("robot", "reads")}
    sources = sources if cluster is None else sources | files

    def drive_through(number: int, path: AnyPath, progress: Progress) -> Driven:
        drive = open_drive(path if paths else None, **sources, progress=progress)
        return _drive_through(drive, path, None if number else start, setting, progress)

    driven = map_drives(drive_through, paths or [sources["reads"]], workers, cluster, progress, files.values())
    return [replace(each, journal=each.journal.numbered(epcs)) for each in driven]


def _drive_through(
    drive: Drive, path: AnyPath, start: Sequence[float] | None, setting: Setting, progress: Progress
) -> Driven:
    """Replay a drive and keep its books."""
    if not drive.has_reads:
        raise InputError("has no tag reads to count; give the reader's export as --reads", path)
    model = setting.model or ReaderModel.generic(drive.robot.antennas)
    localizer, poses_from = _choose_localizer(drive, path, start, setting, model)
    ledger, robot = Ledger(setting.config.ledger), model.refine(drive.robot)
    result = replay(drive, localizer, ledger, progress)
    offset_s = model.time_offset_s
    journal = ledger.journal(offset_s)
    notes = [*drive.problems, *model.faults_corrected(drive.robot)]
    if setting.survey is not None:
        late_s = find_time_offset(journal, robot, model, setting.survey)
    elif late_s := _offset_from_goods(journal, robot, model, setting):
        notes.append(f"The reads' times are shifted by {late_s:+.1f} s to fit the previous count: check the clocks.")
    if late_s:
        journal = ledger.journal(offset_s := offset_s + late_s)
    journal = smooth_path(journal, result.track.covariance)
    grid = localizer.grid() if isinstance(localizer, MappingAtPoses | ScanMatchingLocalizer) else None
    notes += _shortcomings(drive, journal)
    return Driven(Path(path).resolve().name, journal, robot, result, poses_from, grid, offset_s, notes)


def into_one_frame(driven: Sequence[Driven], model: ReaderModel, tags: int) -> list[Driven]:
    """Drives that have a frame of their own are fitted to the others by the tags that they share."""
    posed = [each for each in driven if each.journal.trusted.any() and each.robot.antennas]
    loose = [each for each in posed if each.poses_from == OWN_FRAME]
    anchors = [each for each in posed if each.poses_from != OWN_FRAME] or [loose.pop(0)] if posed else []
    if not loose:
        return list(driven)
    anchored, others = ([(each.journal, each.robot) for each in group] for group in (anchors, loose))
    fitted = {}
    for each, frame in zip(loose, find_drive_frames(anchored, others, model, tags), strict=True):
        if frame is not None:
            fitted[id(each)] = each.moved(frame)
            continue
        nowhere = Journal(each.journal.reads, np.empty(0), np.empty((0, 3)), np.empty((0, 3)), np.empty(0, bool), {})
        note = f"{each.name} shares too few tags with the other drives to be fitted to them, so it gives no positions."
        fitted[id(each)] = replace(each, journal=nowhere, grid=None, notes=[*each.notes, note])
    return [fitted.get(id(each), each) for each in driven]


def end_to_end(driven: Sequence[Driven]) -> tuple[Track | None, list[Event]]:
    """The drives' tracks and events on one timeline, each after the other, for the report."""
    tracks: list[Track] = []
    events: list[Event] = []
    for each in driven:
        track, shift = each.replay.track, 0.0
        if len(each.journal.time):
            shift = tracks[-1].time[-1] + 1 - track.time[0] if tracks else 0.0
            tracks.append(replace(track, time=track.time + shift))
        events += [replace(event, time=event.time + shift) for event in each.replay.events]
    columns = (np.concatenate([getattr(track, field.name) for track in tracks]) for field in fields(Track))
    return Track(*columns) if tracks else None, events


def _choose_localizer(
    drive: Drive, path: AnyPath, start: Sequence[float] | None, setting: Setting, model: ReaderModel
) -> tuple[Localizer, str]:
    if drive.has_poses:
        return MappingAtPoses() if drive.has_scans and setting.grid is None else TrustedPoses(), "the drive"
    landmarks = setting.landmarks if drive.robot.antennas else None
    rest = model, start, setting.config.localization, setting.seed
    if drive.has_scans and setting.grid is not None:
        return make_localizer(drive.robot, setting.grid, landmarks, *rest), "the map"
    if drive.has_scans:
        return ScanMatchingLocalizer(start_pose((0, 0, 0) if start is None else start), drive.robot), OWN_FRAME
    if drive.has_odometry and landmarks is not None:
        return make_localizer(drive.robot, None, landmarks, *rest), "tags"
    check_senses(drive, path, on_map=setting.grid is not None, on_tags=False)
    return TrustedPoses(), "nowhere"


def _offset_from_goods(journal: Journal, robot: Robot, model: ReaderModel, setting: Setting) -> float:
    """A reader's clock that has slipped since the previous count would make the whole shop seem moved."""
    if setting.grid is None or setting.landmarks is None:  # without a map, a shift of the frame looks the same
        return 0.0
    offset_s = find_time_offset(journal, robot, model, setting.landmarks)
    return offset_s if abs(offset_s) >= _SLIPPED_S else 0.0


def _shortcomings(drive: Drive, journal: Journal) -> list[str]:
    """Why some or all of the tags get no position."""
    if not len(journal.time):
        needs = "Odometry alone gives no positions: that needs poses, scans, or known tags as --tags or --previous."
        return [needs] if drive.has_odometry else []
    if not drive.robot.antennas:
        return ["No tag has a position: that needs the antennas' places, from a robot file as --robot."]
    if not journal.trusted.any():
        return ["No tag has a position: the robot never knew where it was."]
    ports = np.flatnonzero(np.bincount(journal.reads.port))
    unknown = ports[antenna_numbers(drive.robot, ports) < 0]
    notes = [f"Reads on port {port} give no position: the robot file has no such antenna." for port in unknown if port]
    notes += ["Reads that do not name their antenna give no position."] * (0 in unknown)
    if 0 in ports or is_partial():  # silence then says nothing of an antenna
        return notes
    silent = [antenna.port for antenna in drive.robot.antennas if antenna.port not in ports]
    return notes + [f"The antenna on port {port} read nothing, and is taken for dead." for port in silent]
