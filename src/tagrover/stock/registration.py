"""Relating two frames by the tags that both have placed."""

from dataclasses import replace

import numpy as np

from tagrover.geometry import Floats, Mask, Pose, align_points, compose, transform_points
from tagrover.stock.ledger import Journal
from tagrover.stock.listing import StockList
from tagrover.stock.placement import Placement
from tagrover.world import EpcIndex

_AGREE_M = 0.8
_SAME_FRAME_M = 0.3
_TAGS_MIN, _SPREAD_MIN_M = 4, 0.5  # fewer tags, or a tighter heap, leave the rotation open
_TRIALS, _SAMPLE = 128, 2000


def find_frame(source: Floats, target: Floats) -> Pose | None:
    """`target_from_source` for the same tags, (n, 2) in each; None unless most of them agree on one.

    It is exactly zero where the frames are as good as the same. Tags that are NaN on either side are ignored.
    """
    both = np.isfinite(source + target).all(axis=1)
    source, target = (points[both][:: both.sum() // _SAMPLE + 1] for points in (source, target))

    def agreeing(pose: Pose) -> Mask:
        return np.hypot(*(transform_points(pose, source) - target).T) < _AGREE_M

    as_is = np.zeros(3) if len(source) and agreeing(np.zeros(3)).mean() > 0.5 else None
    if len(source) < _TAGS_MIN:
        return as_is
    pairs = np.random.default_rng(0).integers(len(source), size=(_TRIALS, 2))
    best = max(
        [np.zeros(3), *(align_points(target[pair], source[pair]) for pair in pairs)], key=lambda p: agreeing(p).sum()
    )
    for _ in range(3):
        inliers = agreeing(best)
        if inliers.sum() < _TAGS_MIN or np.hypot(*source[inliers].std(axis=0)) < _SPREAD_MIN_M:
            return as_is
        best = align_points(target[inliers], source[inliers])
    if as_is is not None and np.hypot(*(transform_points(best, source) - source).T).mean() < _SAME_FRAME_M:
        return as_is
    return best if agreeing(best).mean() > 0.5 else as_is


def find_stock_frame(source: StockList, target: StockList) -> Pose | None:
    """`target_from_source`, by the items that both have a place for."""
    rows = EpcIndex(target.epc).find(source.epc)
    return find_frame(source.place[rows >= 0, :2], target.place[rows[rows >= 0], :2])


def moved_points(new_from_old: Pose, points: Floats) -> Floats:
    """Points of shape (n, 2) or (n, 3) in another frame; heights stay."""
    return np.column_stack([transform_points(new_from_old, points[:, :2]), points[:, 2:] + 0 * new_from_old[0]])


def moved_placement(new_from_old: Pose, placement: Placement) -> Placement:
    rotation = moved_points(new_from_old * [0, 0, 1], np.eye(3)).T
    return Placement(moved_points(new_from_old, placement.position), rotation @ placement.covariance @ rotation.T)


def moved_stock(new_from_old: Pose, stock: StockList) -> StockList:
    """A transform of NaN leaves the items without places."""
    now, before, seen = (moved_points(new_from_old, each) for each in (stock.position, stock.previous, stock.seen_from))
    return replace(stock, position=now, previous=before, seen_from=seen)


def moved_journal(new_from_old: Pose, journal: Journal) -> Journal:
    return replace(journal, map_from_base=compose(new_from_old, journal.map_from_base))
