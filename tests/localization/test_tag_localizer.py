from dataclasses import replace

import numpy as np
import pytest
from calibration.room import ROBOT, calibration, drive, store

from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.tag_localizer import TagLocalizer
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.tags import TagSensor
from tagrover.sim.catalogue import make_store
from tagrover.sim.changes import restock
from tagrover.sim.faults import Faults, Kidnapping, Outage
from tagrover.sim.layouts import AISLE_PITCH
from tagrover.sim.simulator import Simulator
from tagrover.world import Command, Track


def localize(steps, start):
    localizer = TagLocalizer(calibration().model, store().tags, ROBOT, start, particles=600)
    pairs = [(estimate, truth) for frame, truth in steps if (estimate := localizer.update(frame))]
    track = Track.of([estimate for estimate, _ in pairs])
    offset = (track.map_from_base - [truth.map_from_base for _, truth in pairs])[:, :2]
    return track, offset, [event.kind for estimate, _ in pairs for event in estimate.events]


def test_it_tracks_at_every_inquiry_with_an_honest_covariance():
    track, offset, events = localize(drive(1), store().start)
    assert np.diff(track.time) == pytest.approx(0.5, abs=1e-3)
    assert np.hypot(*offset.T).mean() < 0.12
    assert track.tracking.all()
    assert not events
    squared = np.einsum("ni,nij,nj->n", offset, np.linalg.inv(track.covariance[:, :2, :2]), offset)
    assert np.mean(squared < 6) > 0.85


def test_it_finds_itself_and_is_not_sure_too_soon():
    track, offset, events = localize(drive(1), None)
    assert not track.tracking[0]
    assert track.tracking.mean() > 0.8
    assert np.hypot(*offset[track.tracking].T).max() < 0.5
    assert not events


def test_it_notices_a_kidnapping_and_recovers():
    faults = Faults(kidnappings=[Kidnapping(step=200, distance_m=(4, 6))])
    track, offset, events = localize(drive(2, faults), store().start)
    assert events == ["kidnapped", "lost", "recovered"]
    assert np.sum(track.tracking & (np.hypot(*offset.T) > 0.6)) <= 4
    assert np.hypot(*offset[-1]) < 0.3


def test_an_outage_widens_the_covariance_and_raises_no_alarm():
    track, offset, events = localize(drive(1, Faults(outages=[Outage(step=100, steps=150)])), store().start)
    assert np.trace(track.covariance[48]) > 2 * np.trace(track.covariance[18])
    assert "kidnapped" not in events
    assert np.hypot(*offset[-1]) < 0.3


def test_it_says_so_when_the_odometry_stops():
    localizer = TagLocalizer(calibration().model, store().tags, ROBOT, store().start, particles=600)
    frames = [replace(frame, odom_from_base=None) if i > 50 else frame for i, (frame, _) in enumerate(drive(1)[:200])]
    reasons = {each.reason for frame in frames if (each := localizer.update(frame)) and each.state != "tracking"}
    assert any("the odometry has stopped" in reason for reason in reasons)
    assert not any("too few known tags" in reason for reason in reasons)


def test_a_frames_own_pose_is_never_used():
    steps = drive(1)[:100]
    told = [(replace(frame, map_from_base=truth.map_from_base), truth) for frame, truth in steps]
    assert np.array_equal(localize(told, None)[0].map_from_base, localize(steps, None)[0].map_from_base)


def test_tags_tell_identical_aisles_apart_with_the_generic_model():
    shop = replace(make_store("aisles", 0), start=np.array([1.9 + 3 * AISLE_PITCH, 4.0, np.pi / 2]))
    sensor = TagSensor(ReaderModel.generic(shop.robot.antennas), shop.tags, shop.robot)
    simulator = Simulator(restock(shop, 0.1, 0.1, 0).store, 0)
    localizer, events = MonteCarloLocalizer(shop.grid, shop.robot, shop.start, tags=sensor), []
    for step in range(110):
        if step == 80:
            simulator.kidnap(Kidnapping(pose=tuple(simulator.truth.map_from_base + np.array([AISLE_PITCH, 0, 0]))))
        frame, truth = simulator.step(Command(0.4))
        estimate = localizer.update(frame)
        events += [(step >= 80, event.kind) for event in estimate.events]
    assert events == [(True, "kidnapped"), (True, "lost"), (True, "recovered")]
    assert estimate.map_from_base == pytest.approx(truth.map_from_base, abs=0.3)
