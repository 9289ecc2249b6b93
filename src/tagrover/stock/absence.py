"""Whether an item that was not read is missing, or only unchecked."""

import numpy as np
from scipy.spatial import KDTree

from tagrover.geometry import Floats, Ints, Mask
from tagrover.stock.coverage import LIKELY, Attention, Coverage, Exposure, read_chance
from tagrover.stock.listing import Reason, StockList, Texts
from tagrover.stock.viewpoints import line_of_sight

_NEIGHBOURS, _TOGETHER = 12, 4
_VIEWS_MIN = 4.0  # a tag that should have been read from this many places is hardly ever missed from all
_MOVED_SIGMAS = 4.0  # errors have long tails: a tag may be placed on the wrong side of its aisle
_EARSHOT_M = 6.0
_UNCOVERED_MAX = 0.01
_UNSEEN_MAX = 0.1


def doubts_of_placed(unread: StockList, witnesses: StockList, views_before: Ints, exposure: Exposure) -> Texts:
    """Why each item with a known place is unchecked: a Reason, or nothing if it is missing.

    The drive must have passed the place, listening and knowing where it was. And the item must be easy enough to read:
    the views that it had last time, scaled by how `witnesses`, the goods that stayed, fared against `views_before`.
    """
    passes = exposure.at(unread.previous, unread.seen_from)
    passed = read_chance(passes[Attention.LISTENING]) >= LIKELY
    # A fault is to blame where it took a fair part of the passes.
    blame = np.argmax([passes[Attention.LISTENING] / 2, passes[Attention.READER_DOWN], passes[Attention.ROBOT_LOST]], 0)
    expected = np.zeros(len(unread))
    if len(witnesses):
        near = _nearest(witnesses, unread)
        expected = unread.views * witnesses.views[near].sum(axis=1) / views_before[near].sum(axis=1)
        # A whole stretch that is silent may be cleared or screened off, or the antenna has failed. Only a pass right
        # in front of it, by an antenna that reads other tags meanwhile, can tell. The same holds beside a known fault.
        together = (_nearest(StockList.join(unread, witnesses), unread) < len(unread)).sum(axis=1) >= _TOGETHER
        unsure = passed & (together | (blame > 0))
        abreast = exposure.at(unread.previous[unsure], unread.seen_from[unsure], abreast=True)
        passed[unsure] = abreast[Attention.HEARING] >= 1
    reasons = np.array([Reason.NOT_COVERED.value, Reason.READER_DOWN.value, Reason.ROBOT_LOST.value], object)
    return np.where(passed & (expected >= _VIEWS_MIN), "", reasons[blame])


def doubt_of_unplaced(unread: int, views: Ints, coverage: Coverage | None, fault: Reason | None) -> str:
    """Why the items that might be anywhere are unchecked, or nothing if they are missing.

    The whole map must be covered, and the tags that are here but were not read must be few against the `unread`. Their
    number is Chao's estimate, from the tags that were read from just one or two places.
    """
    if coverage is None:
        return Reason.NO_POSES.value
    once, twice = np.count_nonzero(views == 1), np.count_nonzero(views == 2)
    unseen = once**2 / (2 * twice + 2) + (1 - coverage.share) * len(views)
    if len(views) and coverage.share >= 1 - _UNCOVERED_MAX and unseen <= _UNSEEN_MAX * unread:
        return ""
    return (fault or Reason.NOT_COVERED).value


def has_moved(stock: StockList, least_m: float) -> Mask:
    """Whether each item is further from its previous place than the errors of both explain."""
    distance = np.hypot(*(stock.position - stock.previous)[:, :2].T)
    return distance > np.maximum(least_m, _MOVED_SIGMAS * np.hypot(stock.sigma_m, stock.previous_sigma_m))


def overheard(stock: StockList, seen_before: Floats, exposure: Exposure) -> Mask:
    """Whether each item may have been read from afar, at a previous place that the drive did not check.

    Such reads come from one side only, or from behind the antenna, and put the tag on the wrong shelf.
    """
    checked = exposure.at(stock.previous, seen_before, abreast=True)[Attention.LISTENING] >= 1
    return ~checked & (np.hypot(*(stock.seen_from - stock.previous[:, :2]).T) < _EARSHOT_M)


def _nearest(among: StockList, items: StockList) -> Ints:
    """For each item, the rows of its neighbours in the previous count: near it, and read from the same side."""

    def keys(stock: StockList) -> Floats:
        return np.nan_to_num(np.column_stack([stock.previous, line_of_sight(stock.seen_from, stock.previous)]))

    return np.asarray(KDTree(keys(among)).query(keys(items), list(range(1, min(_NEIGHBOURS, len(among)) + 1)))[1])
