import numpy as np
import pytest
from floorplans import circle, drive, floor, office
from hypothesis import given
from hypothesis import strategies as st

from tagrover.geometry import between, compose
from tagrover.localization import _search
from tagrover.localization.change import scan_change
from tagrover.localization.scan_map import ScanMap
from tagrover.sensors.beams import Beams
from tagrover.world import UNKNOWN, Scan

ORIGIN = np.array([-20.0, 7.0, -2.0])
MAP = ScanMap(office(ORIGIN))
LOOSE = np.eye(3) * 0.3**2
places = st.floats(0, 2 * np.pi).map(lambda angle: compose(ORIGIN, circle(1, angle))[0])


def scans_at(pose, grid=MAP.grid):
    return next(drive(grid, pose[None])).scans


@given(places, st.tuples(*[st.floats(-0.15, 0.15)] * 2, st.floats(-0.06, 0.06)))
def test_matching_finds_the_pose_from_a_nearby_guess(pose, error):
    found = MAP.match(Beams.of(scans_at(pose)), 0.02, (pose + error)[None], LOOSE, reach=0.3)
    np.testing.assert_allclose(between(pose, found.poses[0]), 0, atol=0.02)
    assert found.agreement[0] > 0.9


@given(places)
def test_the_whole_map_search_finds_the_pose(pose):
    found = MAP.match_best(beams := Beams.of(scans_at(pose)), 0.02, MAP.candidates(beams), 5)
    np.testing.assert_allclose(between(pose, found.poses[0]), 0, atol=0.03)


def test_the_correlation_kernel_keeps_each_sectors_best_sum():
    rng = np.random.default_rng(0)
    table, free = rng.integers(0, 5, 3000, np.uint8), rng.integers(0, 2, 3000, np.uint8)
    starts, offsets = np.array([600, 1500]), rng.integers(-500, 500, (24, 16))
    cells = starts[:, None] + np.arange(_search.RUN)
    sums = table[cells[:, None, :, None] + offsets[:, None]].sum(axis=-1) * free[cells][:, None]
    scores, headings = _search.correlate(table, free, starts, offsets)
    np.testing.assert_array_equal(scores, sums.reshape(2, 8, 3, -1).max(axis=2))
    np.testing.assert_array_equal(np.take_along_axis(sums, headings, axis=1), scores)


def test_a_corridor_leaves_the_position_along_it_open():
    corridor, pose = floor(40, 2, []), np.array([20, 1, 0.3])
    covariance = ScanMap(corridor).match(Beams.of(scans_at(pose, corridor)), 0.02, pose[None], LOOSE).covariances[0]
    assert np.sqrt(covariance[0, 0]) > 0.25
    assert np.sqrt(covariance[1, 1]) < 0.03


def test_a_short_beam_a_beam_through_a_wall_and_one_into_the_unknown_are_told_apart():
    room = floor(6, 6, [])
    room.cells[:, 90:] = UNKNOWN
    fixed, pose = np.eye(3) * 1e-9, np.array([[3.0, 3.0, 0.0]])
    for heading, distance, shares in (
        (np.pi, 2.92, (1, 0, 0)),
        (np.pi, 1, (0, 0, 0)),
        (np.pi, 4, (0, 1, 0)),
        (0, 2, (0, 0, 1)),
    ):
        scan = Scan(np.full(5, distance, np.float32), heading - 0.02, 0.01, 12.0)
        place = ScanMap(room).match(Beams.of((scan,)), 0.02, pose, fixed)
        assert (place.fit[0], place.crossing[0], place.unmapped[0]) == pytest.approx(shares, abs=0.02)


@given(places)
def test_a_scan_changes_with_a_jump_but_not_with_known_motion(pose):
    step = np.array([0.4, 0.0, 0.5])
    before, after = scans_at(pose), scans_at(compose(pose, step))
    assert scan_change(before, after, step, 0.02) < 0.05
    assert scan_change(before, after, np.zeros(3), 0.02) > 0.3
