import numpy as np
import pytest
from floorplans import ANGLES, circle, drive, office
from hypothesis import given
from hypothesis import strategies as st

from tagrover.geometry import compose, transform_points
from tagrover.sensors import _beams, _lidar
from tagrover.sensors._trig import sin_cos
from tagrover.sensors.beams import Beams
from tagrover.sensors.lidar import BeamModel, LikelihoodField, RangeNoise
from tagrover.sensors.raycast import RayCaster
from tagrover.sensors.surfaces import Surfaces
from tagrover.world import OCCUPIED, Frame, Scan

ORIGIN = np.array([500_000.0, 4_000_000.0, 0.7])
GRID = office(ORIGIN)
POSE = compose(ORIGIN, circle(1))[0]
FRAME = next(drive(GRID, POSE[None], mounts=[(0.2, 0.1, 1.0)]))


@given(st.floats(-1000, 1000))
def test_the_fast_sine_and_cosine_are_right(angle):
    np.testing.assert_allclose(sin_cos(angle), (np.sin(angle), np.cos(angle)), atol=1e-7)


@given(st.floats(0.3, 13.7), st.floats(0.3, 9.7), st.floats(-7, 7))
def test_a_ray_ends_where_small_steps_first_meet_a_wall(x, y, yaw):
    pose, angles = compose(ORIGIN, np.array([x + 0.0123, y + 0.0071, yaw + 0.003])), ANGLES[::20]
    along = np.arange(0, 6, 0.002)
    points = np.stack([np.outer(np.cos(angles), along).ravel(), np.outer(np.sin(angles), along).ravel()], axis=1)
    walled = (GRID.at(transform_points(pose, points)) == OCCUPIED).reshape(len(angles), -1)
    expected = np.where(walled.any(axis=1), along[walled.argmax(axis=1)], np.inf)
    close = np.isclose(RayCaster(GRID).cast(pose, angles, 6.0), expected, atol=0.006)
    assert close.sum() >= len(angles) - 1  # small steps may hop over a corner


def test_beams_end_at_the_scans_points_and_dropouts_are_no_misses():
    ranges = np.array([1, np.inf, 2, np.nan, np.inf, np.inf, np.inf, 3], np.float32)
    scan = Scan(ranges, 1.0, -0.3, 9.0, np.array([0.2, -0.1, 2.0]))
    hits, misses = Beams.of((scan, scan))
    np.testing.assert_allclose((hits[:2] + hits[4] * hits[2:4]).T, np.tile(scan.points(), (2, 1)), atol=1e-6)
    assert misses[4].tolist() == [9, 9]


def test_far_beams_are_picked_more_often():
    hits = np.ones((5, 200), np.float32)
    hits[4, 100:] = 3
    assert (_beams.thin_by_weight(hits, 40)[4] == 3).sum() == 30


@pytest.mark.parametrize("beams", [1, 7, 60])
def test_the_field_kernel_sums_the_table_under_the_beams(beams):
    rng = np.random.default_rng(beams)
    table = np.pad(rng.integers(0, 255, GRID.cells.shape, np.uint8), 1, constant_values=255)
    poses, hits = POSE + rng.normal(0, 2, (700, 3)), Beams.of(FRAME.scans).hits[:, :beams].copy()
    ends = (hits[:2] + hits[4] * hits[2:4]).T
    cells = np.array([GRID.to_cells(transform_points(pose, ends)) for pose in poses]) + 1
    column, row = np.clip(cells, 0, np.array(table.shape[::-1]) - 1).astype(int).T
    sums = _lidar.field_costs(table, ORIGIN, GRID.resolution, poses.T.copy(), hits, 1.0)
    assert np.mean(sums == table[row, column].sum(axis=0)) > 0.98  # single precision moves a few ends over an edge


def test_the_beam_kernel_sums_the_table_at_each_shortfall():
    rng = np.random.default_rng(0)
    expected, measured, table = (rng.uniform(0, 9, shape).astype(np.float32) for shape in ((20, 30), 30, 129))
    rows = np.rint(np.clip((expected - measured) / 0.05, -64, 64)).astype(int) + 64
    np.testing.assert_allclose(_lidar.beam_sums(expected, measured, table, 0.05), table[rows].sum(axis=1), rtol=1e-4)


def test_patches_lie_along_the_walls_with_their_normals():
    surfaces = Surfaces.of(office())
    x, _, nx, ny, _ = surfaces.patches[surfaces.nearest[80, 185]]  # beside the box that starts at x = 9.6
    np.testing.assert_allclose([x, abs(nx), ny], [192.5, 1, 0], atol=1e-3)


@pytest.mark.parametrize("sigma", [0.05, 0.45])
def test_range_noise_is_measured_from_the_scans(sigma):
    rng, noise = np.random.default_rng(0), RangeNoise()
    for _ in range(30):
        noise.observe(Scan(rng.normal(4, sigma, 100).astype(np.float32), 0.0, 0.01, 9.0))
    assert noise.sigma == pytest.approx(sigma, rel=0.35)


@pytest.mark.parametrize("make", [lambda: LikelihoodField(Surfaces.of(GRID)), lambda: BeamModel(RayCaster(GRID))])
def test_a_scan_with_no_return_is_no_measurement(make):
    assert not make().observe(Frame(0.0, scans=(Scan(np.full(9, np.nan, np.float32), 0.0, 0.1, 9.0),)))
