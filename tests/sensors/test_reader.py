from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagrover.sensors._tags_range import gather
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.reader_inquiries import cut_inquiries
from tagrover.sensors.reader_stream import InquiryStream
from tagrover.sensors.tags_strips import Strips
from tagrover.world import Antenna, EpcIndex, Frame, Reads, Robot

PATCH, ISOTROPIC = Antenna(port=1), Antenna(port=2, beam_deg=360)
ROBOT = Robot(antennas=[PATCH, ISOTROPIC])
MODEL = ReaderModel.generic(ROBOT.antennas)
EPCS = EpcIndex("ABCDEFGH")


def test_a_patch_favours_its_axis_and_an_isotropic_antenna_nothing():
    around = np.array([[3, 0, 0], [0, 3, 0], [-3, 0, 0], [0, 0, 3.0]])
    ahead, *others = MODEL.chance_at(PATCH, around)
    assert ahead > 3 * max(others)
    assert np.ptp(MODEL.chance_at(ISOTROPIC, around)) < 1e-6
    assert MODEL.chance_at(PATCH, np.array([50.0, 0, 0])) == 0


def test_a_loss_puts_tags_further_away():
    lossy = replace(MODEL, port_loss={1: np.log(2)})
    assert lossy.chance_at(PATCH, np.array([1.5, 0.5, 0.2])) == MODEL.chance_at(PATCH, np.array([3, 1, 0.4]))


def test_refined_mounts_apply_only_to_antennas_as_they_were_stated():
    model = replace(MODEL, mounts=((PATCH, PATCH.overridden(x=0.3)),))
    assert [each.x for each in model.refine(ROBOT).antennas] == [0.3, 0]
    moved = Robot(antennas=[PATCH.overridden(x=-0.2)])
    assert model.refine(moved) == moved


@given(st.lists(st.tuples(st.floats(0.01, 2.4), st.integers(0, 7), st.integers(1, 3), st.integers(-80, -40))))
def test_inquiries_group_reads_by_span_port_and_tag(rows):
    time, tag, port, rssi = np.array(sorted(rows)).reshape(-1, 4).T
    expected = {}
    for t, number, on, dbm in rows:
        if on < 3 and t <= 2:
            expected.setdefault((2 * (int(np.ceil(t / 0.5)) - 1) + on - 1, number), []).append(dbm)
    cut = cut_inquiries(Reads.of(EPCS, tag, time, port, rssi), np.arange(5) / 2, [1, 2], np.ones((4, 2), bool))
    assert len(cut) == 8
    found = dict(zip(zip(cut.inquiry.tolist(), cut.tag.tolist(), strict=True), cut.rssi_dbm.tolist(), strict=True))
    assert found == pytest.approx({key: np.mean(values) for key, values in expected.items()})


def test_silence_after_a_lone_tag_is_a_miss_but_not_after_a_crowd_or_nothing():
    reads = Reads.of(EPCS, [0, 0, 1, 2, 3, 4], 0.2, [1, 2, 2, 2, 2, 2])
    cut = cut_inquiries(reads, np.array([0, 0.5, 1]), [1, 2, 3])
    assert list(zip(cut.time, cut.antenna, strict=True)) == [(0.2, 0), (0.2, 1), (0.75, 0)]


@pytest.mark.parametrize("offset_s", [0, -1.5, 1.5])
def test_the_stream_knows_where_the_antenna_was_when_it_read(offset_s):
    """The robot drives at 1 m/s, and reads one tag at x = 3.1."""
    stream, found = InquiryStream(replace(MODEL, time_offset_s=offset_s), ROBOT), []
    for step in range(70):
        stamps = [3.1 - offset_s] * (step == round(10 * (3.2 - offset_s)))
        reads = Reads.of(EPCS, [0] * len(stamps), stamps, 1)
        if completed := stream.add(Frame(step / 10, np.array([step / 10, 0, 0]), reads=reads)):
            found += list(step / 10 + completed.base_from_antenna[completed.inquiries.inquiry, 0])
    assert found == pytest.approx([3.1])


@given(st.integers(0, 1000), st.floats(0.1, 6))
def test_strips_find_each_near_point_once(seed, radius):
    rng = np.random.default_rng(seed)
    points, centre = rng.uniform(-10, 10, (300, 2)), rng.uniform(-14, 14, 2)
    strips = Strips(points)
    found = gather(strips.order, strips.spans(centre[None], radius)[0])
    assert len(set(found)) == len(found)
    assert set(np.flatnonzero(np.hypot(*(points - centre).T) <= radius)) <= set(found)
    assert np.abs(points[found] - centre).max(initial=0) <= radius + 2


def test_a_model_names_the_faults_that_it_corrects():
    stated = Antenna(port=1, yaw_deg=90)
    robot, model = Robot(antennas=(stated,)), ReaderModel.generic([stated])
    assert not replace(model, mounts=((stated, Antenna(port=1, yaw_deg=95)),)).faults_corrected(robot)
    (note,) = replace(model, mounts=((stated, Antenna(port=1, yaw_deg=-90)),), time_offset_s=-7.3).faults_corrected(
        robot
    )
    assert "port 1" in note
    assert "+7.3 s" in note
