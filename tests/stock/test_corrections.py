"""What sharpens positions after they are first placed."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stock.aisle import ROBOT, drive, errors, roughly, shelf

from tagrover.geometry import compose, transform_points
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.alignment import align, find_time_offset
from tagrover.stock.ledger import Journal
from tagrover.stock.registration import find_frame
from tagrover.stock.shelving import pull_to_fixtures, pull_to_rows
from tagrover.stock.smoothing import smooth_path
from tagrover.stock.viewpoints import Viewpoints
from tagrover.world import NO_READS, OCCUPIED, EpcIndex, OccupancyGrid, TagMap

EPCS, POSITION = shelf()
SEEN_FROM = POSITION[:, :2] * [1, 0]
poses = st.tuples(st.floats(-50, 50), st.floats(2, 50), st.floats(-3, 3)).map(np.array)


def test_a_flat_shelf_pulls_depths_in_and_leaves_a_stray_alone():
    base = roughly(POSITION)
    base.position[30, 1] = 2.4
    depth = pull_to_rows(base, SEEN_FROM).position[:, 1]
    assert np.median(abs(depth - POSITION[:, 1])) < 0.6 * np.median(abs(base.position - POSITION)[:, 1])
    assert depth[30] == pytest.approx(2.4, abs=0.02)


def test_a_deep_rack_is_not_flattened():
    deep = POSITION + np.outer(np.arange(60) % 5 * 0.2, [0, 1, 0])
    assert errors(pull_to_rows(roughly(deep, 0.04), SEEN_FROM).position, deep).mean() < 0.06


def test_tags_in_the_aisle_go_onto_the_fixture_unless_they_are_far_from_any():
    cells = np.zeros((100, 240), np.int8)
    cells[83:] = OCCUPIED  # from y = 1.15
    base = roughly(POSITION - [0, 0.3, 0], 0.2)
    base.position[0, 1] = -1.5
    pulled = pull_to_fixtures(base, OccupancyGrid(cells, 0.05, np.array([0, -3.0, 0]))).position
    assert abs(np.median(pulled[:, 1]) - 1.2) < 0.08
    assert pulled[0] == pytest.approx(base.position[0], abs=1e-3)


def test_reference_tags_remove_a_shared_error_and_a_wrong_survey_is_named():
    base = roughly(POSITION + np.array([0.2, -0.25, 0]) + np.outer(POSITION[:, 0], [0, 0.01, 0]), 0.04)
    surveyed = np.where(np.arange(60)[:, None] % 4 == 0, POSITION, np.nan)
    surveyed[20, 0] += 0.9
    viewpoints = Viewpoints.of([(drive(EPCS, POSITION), ROBOT)], base.position)
    aligned = align(base, viewpoints, surveyed, np.full(60, 0.02))
    error = errors(aligned.placement.position, POSITION)
    assert np.median(error) < 0.06
    assert np.mean(error < 2 * aligned.placement.sigma_m) > 0.85
    assert aligned.astray.tolist() == [20]


@pytest.mark.parametrize("late_s", [0.0, 7.3, -2.0])
def test_reference_tags_find_the_offset_of_the_readers_clock(late_s):
    journal = drive(EPCS, POSITION, speed=0.3)
    journal = replace(journal, reads=replace(journal.reads, time=journal.reads.time + late_s))
    survey = TagMap(EpcIndex(EPCS[::4]), POSITION[::4], np.zeros(15), np.zeros(15))
    found = find_time_offset(journal, ROBOT, ReaderModel.generic(ROBOT.antennas), survey)
    assert found == pytest.approx(-late_s, abs=0.2)


@given(poses)
def test_a_frame_is_found_though_a_third_of_the_tags_have_moved(pose):
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 20, (90, 2))
    target = transform_points(pose, source) + rng.normal(0, 0.1, source.shape)
    target[:30] = rng.permutation(target[:30])
    assert abs(transform_points(find_frame(source, target), source) - transform_points(pose, source)).max() < 0.15


def test_the_same_frame_is_exactly_zero_and_unrelated_places_have_none():
    points, others = np.random.default_rng(0).uniform(0, 20, (2, 50, 2))
    assert not find_frame(points, points + 0.1).any()
    assert find_frame(points, others) is None
    assert find_frame(points[:2], points[:2] + 5) is None


def test_smoothing_takes_out_jitter_but_does_not_cross_a_kidnapping():
    rng, time = np.random.default_rng(0), np.arange(400) / 10
    odometry = np.c_[5 * np.sin(time / 10), 5 - 5 * np.cos(time / 10), time / 10]
    truth = np.vstack([compose(np.array([1, 2, 3.0]), odometry[:200]), compose(np.array([9, 0, 1.0]), odometry[200:])])
    sigma = np.array([0.02, 0.02, 0.01])
    rough = truth + rng.normal(0, sigma, truth.shape)
    journal = Journal(NO_READS, time, rough, odometry * [1.01, 1.01, 1], np.arange(400) % 200 > 0, {})
    smooth = smooth_path(journal, np.tile(np.diag(sigma**2), (400, 1, 1))).map_from_base
    assert errors(smooth, truth).mean() < 0.5 * errors(rough, truth).mean()
    assert errors(smooth, truth).max() < 0.05
