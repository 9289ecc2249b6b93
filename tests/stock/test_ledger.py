import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagrover.stock.ledger import Ledger
from tagrover.world import EpcIndex, Estimate, Event, Frame, Reads, State

EPCS = EpcIndex(["AAAA", "BBBB"])


def keep(seconds=30, reads=lambda t: 3, polled=lambda t: None, state=lambda t: State.TRACKING, kidnapped=None):
    ledger, events = Ledger(), []
    for time in np.arange(seconds * 10) / 10:
        frame = Frame(time, reads=Reads.of(EPCS, [0] * reads(time), time, 1), polled=polled(time))
        alarm = (Event(time, "kidnapped", ""),) if time == kidnapped else ()
        estimate = state(time) and Estimate(time, np.array([time, 0, 0]), np.eye(3), state(time), events=alarm)
        events += ledger.record(frame, estimate)
    return ledger.journal(), [(event.kind, round(event.time, 1)) for event in events]


@given(st.lists(st.integers(0, 4), min_size=1, max_size=9))
def test_every_read_is_kept_in_order(pattern):
    journal, _ = keep(60, reads=lambda t: pattern[round(10 * t) % len(pattern)])
    assert journal.reads.time.tolist() == np.repeat(np.arange(600) / 10, np.resize(pattern, 600)).tolist()


def test_a_stated_outage_is_one_pair_of_events_and_no_listening():
    journal, events = keep(reads=lambda t: 3 * (not 10 <= t < 20), polled=lambda t: () if 10 <= t < 20 else (1,))
    assert events == [("reader_down", 10.0), ("reader_up", 20.0)]
    assert np.array_equal(~journal.listening[1], (journal.time >= 10) & (journal.time < 20))


def test_a_polled_antenna_that_reads_nothing_for_a_while_is_listening():
    journal, events = keep(reads=lambda t: int(t < 10 and t % 1 == 0), polled=lambda t: (1, 2))
    assert events == []
    assert journal.listening[1].all()
    assert 2 not in journal.listening  # it never read anything


@pytest.mark.parametrize("polled", [None, (1,)])
def test_sudden_silence_is_an_outage_whatever_the_reader_says(polled):
    journal, events = keep(reads=lambda t: 3 * (not 10 <= t < 20), polled=lambda t: polled)
    assert events == [("reader_down", 9.9), ("reader_up", 20.0)]
    assert not journal.listening[1][(journal.time > 10) & (journal.time < 20)].any()


def test_silence_after_a_trickle_is_no_event_but_is_no_evidence_either():
    journal, events = keep(reads=lambda t: int(t < 10 and t % 1 == 0))
    assert events == []
    assert not journal.listening[1][journal.time > 10].any()


def test_no_position_while_lost_nor_just_before_a_kidnapping_was_noticed():
    journal, _ = keep(state=lambda t: State.LOST if 10 <= t < 15 else State.TRACKING, kidnapped=10.0)
    assert journal.has_pose(np.array([-1, 6, 8, 12, 14.95, 16, 99, np.nan])).tolist() == [0, 1, 0, 0, 0, 1, 0, 0]


def test_no_position_across_a_gap_in_the_poses():
    journal, _ = keep(state=lambda t: None if 10 < t < 20 else State.TRACKING)
    assert journal.has_pose(np.array([9.0, 15.0, 21.0])).tolist() == [True, False, True]
