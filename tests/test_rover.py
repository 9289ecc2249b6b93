from dataclasses import replace

import numpy as np
from floorplans import circle, drive, office

from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.rover import Rover
from tagrover.world import Robot, Track


def follow(frames, start):
    rover = Rover(MonteCarloLocalizer(office(), Robot(), start))
    return Track.of([rover.step(frame).estimate for frame in frames])


def test_a_frozen_lidar_is_not_believed_over_the_wheels():
    poses = circle(70)
    frames = list(drive(office(), poses))
    frames[30:55] = [replace(frame, scans=frames[30].scans) for frame in frames[30:55]]
    track = follow(frames, poses[0])
    errors = np.hypot(*(track.map_from_base - poses)[:, :2].T)
    assert errors[track.tracking].max() < 0.3
    assert errors[-1] < 0.05


def test_a_standing_robot_may_see_the_very_same_scan():
    frame = next(drive(office(), circle(1)))
    assert follow([replace(frame, time=time) for time in range(10)], None).tracking[-1]
