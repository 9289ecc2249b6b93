"""From the drives' journals to a list of the tags that were read, each with the best position that can be had."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tagrover.geometry import Floats, Pose
from tagrover.progress import Progress, silent
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.alignment import align
from tagrover.stock.ledger import Journal
from tagrover.stock.listing import StockList
from tagrover.stock.phase import refine_by_phase
from tagrover.stock.placement import Placement, place_tags
from tagrover.stock.registration import find_frame, moved_journal, moved_placement, moved_points
from tagrover.stock.shelving import pull_to_fixtures, pull_to_rows
from tagrover.stock.viewpoints import Viewpoints
from tagrover.world import EpcIndex, OccupancyGrid, Robot, TagMap

_SURVEY_OFF_M = 1.0  # a survey that is mostly further off than this is of another frame

Drives = Sequence[tuple[Journal, Robot]]


@dataclass(eq=False)
class Located:
    stock: StockList  # row i is tag number i
    stock_from_map: Pose = field(default_factory=lambda: np.zeros(3))
    surveyed: bool = False  # reference tags have corrected the positions
    reference_error_m: float = np.nan
    notes: list[str] = field(default_factory=list)


def find_drive_frames(anchored: Drives, others: Drives, model: ReaderModel, tags: int) -> list[Pose | None]:
    """`anchored_from_own` for each of the other drives, by the tags that it shares with those already fitted."""
    known = place_tags(anchored, model, tags).position[:, :2]
    places = [place_tags([drive], model, tags).position[:, :2] for drive in others]
    frames: list[Pose | None] = [None] * len(others)
    for _ in others:  # a drive may overlap only with a later one
        for number, own in enumerate(places):
            if frames[number] is None and (frame := find_frame(own, known)) is not None:
                frames[number], known = frame, np.where(np.isnan(known), moved_points(frame, own), known)
    return frames


def locate(
    drives: Drives,
    epcs: EpcIndex,
    model: ReaderModel,
    survey: TagMap | None = None,
    grid: OccupancyGrid | None = None,
    phase: bool = True,
    keep_frame: bool = False,
    progress: Progress = silent,
) -> Located:
    """The drives share `epcs`, and a frame with `grid`. The result is in that of `survey`, unless `keep_frame`."""
    located = Located(_tally(drives, epcs))
    drives = [(journal, robot) for journal, robot in drives if robot.antennas and journal.trusted.any()]
    if not drives or not len(epcs):
        return located
    stock, placement = located.stock, place_tags(drives, model, len(epcs), progress)
    stock.method[np.isfinite(placement.position[:, 0])] = "rssi"
    if grid is not None:
        placement = pull_to_fixtures(placement, grid)
    if phase:
        placement, coherent = refine_by_phase(drives, placement, progress)
        stock.method[coherent] = "phase"

    surveyed, survey_sigma_m = _surveyed(survey, epcs)
    survey_from_map = find_frame(placement.position[:, :2], surveyed[:, :2])
    if survey_from_map is not None and survey_from_map.any() and not keep_frame:
        located.stock_from_map, placement = survey_from_map, moved_placement(survey_from_map, placement)
        drives = [(moved_journal(survey_from_map, journal), robot) for journal, robot in drives]
    viewpoints = Viewpoints.of(drives, placement.position)
    placement = pull_to_rows(placement, viewpoints.antenna)
    stock.position[:], stock.sigma_m[:] = placement.position, placement.sigma_m
    stock.seen_from[:], stock.views[:] = viewpoints.antenna, viewpoints.views

    if survey is not None:
        agrees = np.hypot(*(surveyed - placement.position)[:, :2].T) < _SURVEY_OFF_M
        if agrees.sum() > np.isfinite(surveyed[:, 0] + placement.position[:, 0]).sum() / 2:
            _correct(located, placement, viewpoints, surveyed, survey_sigma_m)
        else:
            located.notes.append("The reference tags correct nothing: too few were read where the survey has them.")
    return located


def _correct(located: Located, placement: Placement, viewpoints: Viewpoints, surveyed: Floats, sigma_m: Floats) -> None:
    stock, alignment = located.stock, align(placement, viewpoints, surveyed, sigma_m)
    stock.position[:], stock.sigma_m[:] = alignment.placement.position, alignment.placement.sigma_m
    located.surveyed, located.reference_error_m = True, alignment.residual_m
    sure = alignment.confirmed[sigma_m[alignment.confirmed] < 1.01 * stock.sigma_m[alignment.confirmed]]
    stock.position[sure] = np.where(np.isnan(surveyed[sure]), stock.position[sure], surveyed[sure])
    stock.sigma_m[sure], stock.method[sure] = sigma_m[sure], "survey"
    stock.reason[alignment.astray] = "not where the survey has it"
    stock.check[alignment.astray] = "survey this reference tag again"


def _tally(drives: Drives, epcs: EpcIndex) -> StockList:
    stock = StockList.of_epcs(epcs.names)
    loudest = np.full(len(epcs), np.nan, np.float32)
    for journal, _ in drives:
        reads = journal.reads
        stock.reads[:] += np.bincount(reads.tag, reads.count, len(epcs)).astype(int)
        np.fmax.at(loudest, reads.tag, reads.rssi_dbm)
        np.fmax.at(stock.last_seen, reads.tag, reads.time)
    stock.rssi_dbm[:] = loudest
    return stock


def _surveyed(survey: TagMap | None, epcs: EpcIndex) -> tuple[Floats, Floats]:
    """Each tag's surveyed position and its error; NaN for most."""
    position, sigma_m = np.full((len(epcs), 3), np.nan), np.full(len(epcs), np.nan)
    if survey is not None:
        tag = epcs.find(survey.epcs.names)
        position[tag[tag >= 0]], sigma_m[tag[tag >= 0]] = survey.position[tag >= 0], survey.sigma_m[tag >= 0]
    return position, sigma_m
