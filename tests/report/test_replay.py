import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tagrover.report.replay import ReplayRecorder
from tagrover.world import Estimate, Event, Frame


def record(frames, particles=None, eventful=()):
    recorder = ReplayRecorder(limit=20)
    for time in range(frames):
        events = (Event(time, "lost", ""),) if time in eventful else ()
        recorder.add(Frame(time - 0.5), None, particles)
        recorder.add(Frame(time), Estimate(time, np.zeros(3), np.eye(3), events=events), particles)
    return recorder.snapshots


@given(st.integers(2, 2000))
def test_the_sample_is_bounded_even_and_cheap(frames):
    calls = []
    times = [snapshot.estimate.time for snapshot in record(frames, lambda: calls.append(1))]
    assert min(frames, 10) <= len(times) <= 20
    assert times == list(range(0, frames, times[1]))
    assert len(calls) <= 10 * np.log2(frames)


def test_moments_with_events_are_kept_too_but_bounded():
    assert 333 in [snapshot.estimate.time for snapshot in record(1000, eventful=[333])]
    assert len(record(1000, eventful=range(1, 1000, 2))) <= 40


def test_particles_are_copied_since_the_filter_reuses_its_arrays():
    poses = np.ones((40, 3))
    (snapshot,) = record(1, lambda: poses)
    poses[:] = 0
    assert np.array_equal(snapshot.particles, np.ones((40, 2)))
