"""From the drives' journals to a list of the tags that were read, each with the best position that can be had."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tagrover.geometry import Floats, Pose, between
from tagrover.progress import Progress, silent
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.alignment import align
from tagrover.stock.ledger import Journal
from tagrover.stock.listing import StockList
from tagrover.stock.phase import refine_by_phase
from tagrover.stock.placement import Placement, place_tags
from tagrover.stock.registration import find_frame, moved_journal, moved_placement, moved_points
from tagrover.stock.shelving import pull_to_rows
from tagrover.stock.viewpoints import Viewpoints
from tagrover.world import EpcIndex, Robot, TagMap

Drives = Sequence[tuple[Journal, Robot]]


@dataclass(eq=False)
class Located:
    stock: StockList  # row i is tag number i
    drives: Drives  # in the frame of `stock`
    stock_from_map: Pose = field(default_factory=lambda: np.zeros(3))
    reference_error_m: float = np.nan
    notes: list[str] = field(default_factory=list)


def share_epcs(journal: Journal, epcs: EpcIndex) -> Journal:
    """The same drive with its tags numbered in `epcs`, which gains those that it read."""
    reads = journal.reads
    read = np.flatnonzero(np.bincount(reads.tag))
    numbers = np.zeros(len(reads.epcs), np.int32)
    numbers[read] = epcs.add(reads.epcs.names[tag] for tag in read.tolist())
    same = np.array_equal(numbers[read], read)
    return replace(journal, reads=replace(reads, epcs=epcs, tag=reads.tag if same else numbers[reads.tag]))


def find_drive_frames(drives: Drives, model: ReaderModel, tags: int) -> list[Pose | None]:
    """`first_from_own` for drives that each have a frame of their own, by the tags that they share with earlier ones."""
    frames, known = list[Pose | None](), np.full((tags, 2), np.nan)
    for drive in drives:
        own = place_tags([drive], model, tags).position[:, :2]
        frames.append(frame := np.zeros(3) if np.isnan(known).all() else find_frame(own, known))
        if frame is not None:
            known = np.where(np.isnan(known), moved_points(frame, own), known)
    return frames


def locate(
    drives: Drives,
    epcs: EpcIndex,
    model: ReaderModel,
    survey: TagMap | None = None,
    *,
    phase: bool = True,
    on_map: bool = False,
    progress: Progress = silent,
) -> Located:
    """The drives share `epcs` and a frame. The result is in the frame of `survey`, unless they were `on_map`."""
    located = Located(_tally(drives, epcs), drives)
    placing = [(journal, robot) for journal, robot in drives if robot.antennas and journal.trusted.any()]
    if not placing or not len(epcs):
        return located
    stock, placement = located.stock, place_tags(placing, model, len(epcs), progress)
    stock.method[np.isfinite(placement.position[:, 0])] = "rssi"
    if phase:
        placement, coherent = refine_by_phase(placing, placement, progress)
        stock.method[coherent] = "phase"

    surveyed, survey_sigma_m = _surveyed(survey, epcs)
    survey_from_map = find_frame(placement.position[:, :2], surveyed[:, :2])
    if survey_from_map is not None and survey_from_map.any() and not on_map:
        located.stock_from_map, placement = survey_from_map, moved_placement(survey_from_map, placement)
        located.drives = [(moved_journal(survey_from_map, journal), robot) for journal, robot in drives]
    viewpoints = Viewpoints.of(located.drives, placement.position)
    placement = pull_to_rows(placement, viewpoints.antenna)
    stock.position[:], stock.sigma_m[:] = placement.position, placement.sigma_m
    stock.seen_from[:], stock.views[:] = viewpoints.antenna, viewpoints.views

    if survey is None:
        return located
    if survey_from_map is None or np.abs(between(located.stock_from_map, survey_from_map)).max() > 1.0:
        located.notes.append("The reference tags correct nothing: too few were read where the survey has them.")
    else:
        _correct(located, placement, viewpoints, surveyed, survey_sigma_m)
    return located


def _correct(located: Located, placement: Placement, viewpoints: Viewpoints, surveyed: Floats, sigma_m: Floats) -> None:
    stock, alignment = located.stock, align(placement, viewpoints, surveyed, sigma_m)
    stock.position[:], stock.sigma_m[:] = alignment.placement.position, alignment.placement.sigma_m
    located.reference_error_m = alignment.residual_m
    sure = alignment.confirmed[sigma_m[alignment.confirmed] < stock.sigma_m[alignment.confirmed]]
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
