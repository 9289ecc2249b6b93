import numpy as np
import pytest
from floorplans import circle, drive, floor, office
from scipy.ndimage import binary_dilation

from tagrover.errors import InputError
from tagrover.geometry import between
from tagrover.localization.mapping import GridBuilder
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.world import FREE, OCCUPIED, UNKNOWN, Scan, Track

OFFICE = office()


def cell_points(grid, mask):
    return grid.to_map(np.argwhere(mask)[:, ::-1] + 0.5)


def test_a_built_grid_matches_the_world_and_forgets_what_has_gone():
    builder, poses = GridBuilder(), circle(160)
    with_visitor = office()
    with_visitor.cells[120:128, 140:148] = OCCUPIED
    builder.add(poses[0], next(drive(with_visitor, poses[:1])).scans)
    assert builder.grid().at(np.array([7.22, 6.02])) == OCCUPIED
    for pose, frame in zip(poses, drive(OFFICE, poses), strict=True):
        builder.add(pose, frame.scans)
    grid = builder.grid()
    column, row = OFFICE.to_cells(cell_points(grid, grid.occupied)).astype(int).T
    assert binary_dilation(OFFICE.occupied)[row, column].mean() > 0.995
    assert (OFFICE.at(cell_points(grid, grid.free)) == FREE).mean() > 0.995
    assert grid.at(np.array([[7.22, 6.02], [9.62, 4], [6, 4.9]])).tolist() == [FREE, OCCUPIED, UNKNOWN]


@pytest.mark.parametrize(("range_max", "cell"), [(8.0, FREE), (80.0, UNKNOWN)])
def test_no_return_means_open_space_only_for_a_short_lidar(range_max, cell):
    builder = GridBuilder()
    builder.add(np.zeros(3), [Scan(np.full(101, np.inf, np.float32), -0.5, 0.01, range_max)])
    assert builder.grid().at(np.array([3.0, 0.01])) == cell


def test_a_wild_pose_is_refused_before_it_fills_the_memory():
    builder, scans = GridBuilder(), next(drive(OFFICE, circle(1))).scans
    builder.add(np.zeros(3), scans)
    with pytest.raises(InputError, match="cells wide"):
        builder.add(np.array([1e7, 0, 0]), scans)


def test_scan_matching_holds_the_pose_while_the_odometry_drifts():
    poses = circle(320)
    localizer, steps = ScanMatchingLocalizer(poses[0]), between(poses[:-1], poses[1:]) * (1.05, 1, 1.1)
    track = Track.of([localizer.update(frame) for frame in drive(OFFICE, poses, steps)])
    assert abs(between(poses, track.map_from_base)).max() < 0.04


def test_a_twin_of_a_mapped_place_is_not_taken_for_it():
    """The robot maps one corner of a bare hall, and is put down in the opposite one, which looks the same."""
    along = np.column_stack([3 + 0.1 * np.arange(20), np.full(20, 2.0), np.zeros(20)])
    poses = np.vstack([along, along + np.array([22, 26, 0])])
    localizer = ScanMatchingLocalizer(poses[0])
    frames = drive(floor(30, 30, []), poses, [np.array([0.1, 0, 0])] * 39)
    track = Track.of(localizer.update(frame) for frame in frames)
    assert track.tracking.tolist() == [True] * 20 + [False] * 20
    assert "beyond the map" in track.reason[-1]


def test_on_an_open_map_a_distant_place_is_believed_once_it_has_kept_fitting(monkeypatch):
    monkeypatch.setattr("tagrover.localization.slam._OPEN_SHARE", 0.0)
    poses = np.vstack([circle(160), circle(180, start=3.0)])
    localizer = ScanMatchingLocalizer(poses[0])
    track = Track.of(localizer.update(frame) for frame in drive(OFFICE, poses, [between(*circle(2))] * 339))
    assert not track.tracking[160:300].any() and track.tracking[-10:].all()
    assert abs(between(poses, track.map_from_base))[track.tracking].max() < 0.05


def test_a_kidnapping_is_not_mapped():
    poses = np.vstack([circle(160), circle(20, start=3.0)])
    localizer = ScanMatchingLocalizer(poses[0])
    estimates = [localizer.update(frame) for frame in drive(OFFICE, poses, [between(*circle(2))] * 179)]
    track = Track.of(estimates)
    assert [event.kind for estimate in estimates for event in estimate.events] == ["kidnapped", "lost", "recovered"]
    assert abs(between(poses, track.map_from_base))[track.tracking].max() < 0.05
