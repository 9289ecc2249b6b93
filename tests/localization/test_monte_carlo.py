import copy
from dataclasses import replace

import numpy as np
import pytest
from floorplans import ANGLES, circle, drive, floor, office

from tagrover.geometry import between, compose
from tagrover.localization.change import scan_change
from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.scan_map import ScanMap
from tagrover.localization.settings import LocalizationSettings
from tagrover.world import Robot, State, Track

OFFICE = office()
MAP = ScanMap(OFFICE)
STEP = between(*circle(2))


def run(frames, start, on=MAP, robot=None, **settings):
    localizer = MonteCarloLocalizer(on, robot or Robot(), start, LocalizationSettings(**settings))
    estimates = [localizer.update(frame) for frame in frames]
    events = [(number, event.kind) for number, estimate in enumerate(estimates) for event in estimate.events]
    return Track.of(estimates), events


def errors(track, poses):
    return np.hypot(*(track.map_from_base - poses)[:, :2].T)


@pytest.mark.parametrize("settings", [{}, {"lidar_model": "beam"}, {"particles": 100, "beams": 20}])
def test_it_tracks_from_a_rough_start(settings):
    poses = circle(80)
    track, events = run(drive(OFFICE, poses), poses[0] + (0.2, -0.2, 0.1), **settings)
    assert errors(track, poses)[3:].max() < 0.04
    assert track.tracking[3:].all()
    assert not events


def test_it_tracks_with_two_half_blind_lidars_one_of_them_upside_down():
    poses, mounts = circle(60), [(0.3, 0.2, 0.8), (-0.3, -0.2, -2.4)]
    frames = list(drive(OFFICE, poses, mounts=mounts, angles=ANGLES[90:150]))
    for number, frame in enumerate(frames):
        front, rear = frame.scans
        rear = replace(rear, ranges=rear.ranges[::-1].copy(), angle_min=rear.angles[-1], angle_step=-rear.angle_step)
        frames[number] = replace(frame, scans=(front, rear))
    assert errors(run(frames, poses[0])[0], poses).max() < 0.05


def test_it_tracks_a_robot_that_moves_sideways_on_a_map_far_from_the_origin():
    origin = np.array([650_000.0, 5_400_000.0, 1.0])
    poses = compose(origin, circle(60) * (1, 1, 0))
    track, _ = run(drive(office(origin), poses), poses[0], ScanMap(office(origin)), Robot(drive="omnidirectional"))
    assert errors(track, poses).max() < 0.04


def test_it_tracks_with_no_odometry():
    poses = circle(60)
    track, events = run((replace(frame, odom_from_base=None) for frame in drive(OFFICE, poses)), poses[0])
    assert errors(track, poses).max() < 0.05
    assert not events


def test_odometry_that_starts_again_from_zero_is_not_followed():
    poses, steps = circle(50), np.tile(STEP, (49, 1))
    steps[29] = -40, 15, 2
    track, events = run(drive(OFFICE, poses, steps), poses[0])
    assert errors(track, poses).max() < 0.05
    assert not events


def test_it_finds_itself_with_no_start():
    poses = circle(10, start=2.0)
    track, events = run(drive(OFFICE, poses), None)
    assert track.state[0] == State.UNCERTAIN
    assert track.tracking[4:].all()
    assert errors(track, poses).max() < 0.05
    assert not events


def test_a_wrong_start_is_never_tracked_and_is_no_kidnapping():
    poses = circle(80)
    track, events = run(drive(OFFICE, poses), np.array([3.0, 3.0, 0.0]))
    assert errors(track, poses)[track.tracking].max() < 0.05
    assert [kind for _, kind in events] == ["lost", "recovered"]


def test_a_start_that_fits_fairly_is_not_believed_while_another_place_fits_better():
    room, poses = floor(10, 6, [(2, 1, 3.5, 2.2)]), np.tile([5.0, 3, 0], (70, 1))
    track, events = run(drive(room, poses), np.array([5, 3, np.pi]), ScanMap(room))
    assert abs(between(poses, track.map_from_base))[track.tracking].max() < 0.05
    assert [kind for _, kind in events] == ["lost", "recovered"]


def test_a_kidnapping_is_reported_once_and_the_robot_is_lost_before_it_recovers():
    poses = np.vstack([circle(30), circle(20, start=3.5)])
    track, events = run(drive(OFFICE, poses, steps=[STEP] * 49), poses[0])
    assert events == [(30, "kidnapped"), (30, "lost"), (31, "recovered")]
    assert track.state[30] == State.LOST
    assert errors(track, poses)[31:].max() < 0.05


def test_a_robot_that_is_carried_with_still_wheels_is_kidnapped_once():
    poses = circle(60)[[*range(60), *[59] * 10]]
    track, events = run(drive(OFFICE, poses, steps=[STEP] * 20 + [np.zeros(3)] * 49), poses[0])
    assert [kind for _, kind in events] == ["kidnapped", "lost", "recovered"]
    assert not track.tracking[32:60].any()
    assert errors(track, poses)[-1] < 0.05


@pytest.mark.parametrize("error", [(0.3, 0, 0), (0, 0, 0.3), (-0.2, 0, 0)])
def test_a_slip_of_the_wheels_is_no_kidnapping(error):
    poses, steps = circle(50), np.tile(STEP, (49, 1))
    steps[29] += error
    track, events = run(drive(OFFICE, poses, steps), poses[0])
    assert errors(track, poses)[32:].max() < 0.05
    assert not events


@pytest.mark.parametrize("ranges", [np.nan, np.inf, 0.8])
def test_one_useless_scan_does_no_harm(ranges):
    poses = circle(40)
    frames = list(drive(OFFICE, poses))
    frames[20].scans[0].ranges[:] = ranges
    track, events = run(frames, poses[0])
    assert errors(track, poses).max() < 0.1
    assert not events


def test_the_scan_after_a_blackout_is_compared_with_the_one_before_it():
    changes = []

    class Witness:
        threshold, reason = np.inf, ""

        def score(self, evidence):
            changes.append(scan_change(evidence.previous_scans, evidence.scans, evidence.previous_from_base, 0.02))
            return 0.0

    poses = np.vstack([circle(40), circle(1, start=4.0)])
    localizer = MonteCarloLocalizer(MAP, Robot(), poses[0], detector=Witness())
    for number, frame in enumerate(drive(OFFICE, poses, steps=[STEP] * 40)):
        if 10 <= number < 20 or 30 <= number < 40:
            frame.scans[0].ranges[:] = np.nan
        localizer.update(frame)
    assert changes[19] < 0.1
    assert changes[39] > 0.5


def test_where_two_places_fit_it_keeps_both_and_says_so():
    twin, poses = floor(10, 6, [(2, 1, 3, 2), (7, 4, 8, 5)]), np.linspace([3, 3, 0], [6, 3, 0], 30)
    localizer = MonteCarloLocalizer(twin, Robot())
    track = Track.of([localizer.update(frame) for frame in drive(twin, poses)])
    assert not track.tracking.any()
    assert track.reason[-1] == "2 places fit"
    np.testing.assert_allclose(np.sort(localizer.particles()[:, 0]), [4, 6], atol=0.05)
    assert track.covariance[-1, 0, 0] > 1


@pytest.mark.parametrize("start", [None, circle(1)[0]])
def test_it_never_tracks_on_the_wrong_map(start):
    other = ScanMap(floor(12, 12, [(3, 3, 4, 6), (8, 1, 9, 2), (7, 8, 11, 9)]))
    assert not run(drive(OFFICE, circle(80)), start, other)[0].tracking.any()


def test_a_copy_goes_on_exactly_as_the_original():
    frames, localizer = list(drive(OFFICE, circle(20))), MonteCarloLocalizer(MAP, Robot(), circle(1)[0], seed=3)
    for frame in frames[:10]:
        localizer.update(frame)
    tracks = [Track.of([each.update(frame) for frame in frames[10:]]) for each in (copy.copy(localizer), localizer)]
    np.testing.assert_array_equal(tracks[0].map_from_base, tracks[1].map_from_base)
