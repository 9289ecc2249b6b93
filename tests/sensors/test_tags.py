from dataclasses import replace

import numpy as np
import pytest

from tagrover.geometry import compose, invert, transform_points
from tagrover.sensors._reader import nearest_cell
from tagrover.sensors._tags_range import distances, select_misses
from tagrover.sensors.reader import CHANCE_MAX, CHANCE_MIN, ReaderModel, Trust
from tagrover.sensors.tags import TagSensor
from tagrover.sensors.tags_site import SiteTags, landmarks, loss_terms
from tagrover.sim.store import side_reading_robot
from tagrover.world import EpcIndex, Frame, Reads, TagMap

ROBOT = side_reading_robot()
MODEL = ReaderModel.generic(ROBOT.antennas)
HERE = np.array([0.0, 0.0, 0.3])
POSES = HERE + np.random.default_rng(1).normal(size=(600, 3))


def tag_map(count, half_m, seed=0):
    rng = np.random.default_rng(seed)
    position = np.c_[rng.uniform(-half_m, half_m, (count, 2)), rng.uniform(0.5, 1.7, count)]
    return TagMap(EpcIndex(f"{n:04X}" for n in range(count)), position, np.zeros(count), rng.uniform(-3, 3, count))


def seen_from(pose, antenna, position):
    plane = transform_points(invert(compose(pose, antenna.base_from_sensor)), position[:, :2])
    return np.c_[plane, position[:, 2] - antenna.z]


def frame_at(time, tags, pose=HERE, stretch=1.0, share=1.0, odometry=None):
    """Reads as the generic model would have them."""
    rng, parts = np.random.default_rng(int(10 * time)), []
    for antenna in ROBOT.antennas:
        points = seen_from(pose, antenna, tags.position) * stretch
        read = np.flatnonzero(rng.random(len(tags)) < share * MODEL.chance_at(antenna, points))
        rssi = rng.normal(MODEL.look_up(MODEL.rssi_dbm, antenna, points[read]), 3)
        parts.append(Reads.of(tags.epcs, read, time - 0.1, antenna.port, rssi))
    return Frame(time, odometry, reads=Reads.join(parts), polled=(1, 2))


def sensing(model, tags, frame):
    sensor = TagSensor(model, tags, ROBOT)
    assert not sensor.observe(Frame(frame.time - 0.5))
    assert sensor.observe(frame)
    return sensor


def test_the_papers_likelihood_is_the_product_over_tags_and_antennas():
    tags, model = tag_map(6, 2), ReaderModel.flat(MODEL.chance[0, 15], "grid")
    frame = Frame(1, reads=Reads.of(tags.epcs, [0, 3, 3, 4], 0.9, [1, 1, 2, 2], -60))
    expected = np.zeros(len(POSES))
    for antenna in ROBOT.antennas:
        read = np.isin(np.arange(6), frame.reads.tag[frame.reads.port == antenna.port])
        chance = np.array([model.chance_at(antenna, seen_from(pose, antenna, tags.position)) for pose in POSES])
        chance = chance.clip(CHANCE_MIN, CHANCE_MAX)
        expected += np.log(np.where(read, chance, 1 - chance)).sum(axis=1)
    difference = sensing(model, tags, frame).log_likelihood(POSES) - expected
    assert np.percentile(np.abs(difference - np.median(difference)), 98) < 0.01  # the rest round to the next cell


def test_signal_strength_is_a_gaussian_with_a_free_level_and_slope():
    tags = tag_map(5, 1.5)
    model = replace(MODEL, trust=Trust(detection=0), facing_loss=(0.05, -0.1, 0.1))
    rssi, antenna = np.array([-55, -60, -70, -58, -62.0]), ROBOT.antennas[0]
    frame = Frame(1, reads=Reads.of(tags.epcs, range(5), 0.9, 1, rssi), polled=(1,))
    poses, spread, faint, expected = HERE + (POSES - HERE) / 5, model.loud_spread_db, model.trust.faint_dbm, []
    for pose in poses:
        towards = compose(pose, antenna.base_from_sensor)[:2] - tags.position[:, :2]
        angle = np.arctan2(towards[:, 1], towards[:, 0]) - tags.yaw
        stretch = np.exp(0.05 - 0.1 * np.cos(angle) + 0.1 * np.cos(2 * angle))
        mean = model.look_up(model.packed[..., 3], antenna, seen_from(pose, antenna, tags.position) * stretch[:, None])
        residual = np.clip(np.maximum(rssi, faint) - mean, -3 * spread, 3 * spread)
        covariance = spread**2 * np.eye(5) + 6**2 + 0.5**2 * np.outer(mean - faint, mean - faint)
        expected.append(-0.5 * residual @ np.linalg.solve(covariance, residual))
    assert np.percentile(np.abs(sensing(model, tags, frame).evidence(poses) - expected), 80) < 0.01


def test_in_a_crowd_with_moved_and_unknown_tags_the_true_pose_is_likeliest():
    tags = tag_map(20_000, 20)
    stale = replace(tags, epcs=EpcIndex(tags.epcs.names[:15_000]), position=tags.position[:15_000].copy())
    stale = replace(stale, sigma_m=tags.sigma_m[:15_000], yaw=tags.yaw[:15_000])
    stale.position[::5] = tag_map(3000, 20, seed=5).position
    stale.position[1::50] = np.nan
    sensor = sensing(MODEL, stale, frame_at(1, tags, stretch=2, share=0.5))
    poses = HERE + np.array([[0, 0, 0], [2.8, 0, 0], [0, -2.8, 0], [0, 0, np.pi], [1e7, 0, 1e5]])
    evidence = sensor.evidence(poses)
    assert np.isfinite(evidence).all()
    assert evidence[0] > evidence[1:].max() + 5
    assert evidence[1:3] == pytest.approx(sensor.evidence(poses[1:3]))
    assert len(sensor.measurement.tags) <= 200
    assert sensor.stray_share(HERE) < 0.35 < 0.8 < sensor.stray_share(HERE + np.array([12, 0, 0]))
    proposals = sensor.propose(3000, np.random.default_rng(0))
    assert np.hypot(*proposals[sensor.evidence(proposals).argmax(), :2]) < 1


@pytest.mark.parametrize(("stretch", "least", "most"), [(1, 0, 0.25), (2.5, 0.55, 0.9)])
def test_it_learns_how_much_the_shop_shortens_the_range(stretch, least, most):
    tags = tag_map(2000, 12)
    sensor = TagSensor(MODEL, tags, ROBOT)
    for step in range(20):
        sensor.observe(frame_at(1 + step / 2, tags, stretch=stretch, share=0.6))
    assert least <= sensor.range.shade <= most


def test_a_miss_is_evidence_but_an_outage_is_not():
    tags = tag_map(6, 2)
    sensor = sensing(MODEL, tags, frame_at(1, tags))
    assert not sensor.observe(Frame(1.5, polled=()))
    assert sensor.observe(Frame(2, polled=(1, 2)))
    among_the_tags, far_off = sensor.log_likelihood(np.array([HERE, [30, 0, 0]]))
    assert far_off > among_the_tags


def test_a_long_wait_adds_little_and_a_jump_changes_the_tags():
    tags = tag_map(400, 12)
    sensor, news = TagSensor(MODEL, tags, ROBOT), 0
    for step in range(100):
        news += sensor.observe(frame_at(1 + step / 2, tags, odometry=np.zeros(3))) * sensor.freshness
    assert news < 3
    assert sensor.change < 0.3
    sensor.observe(frame_at(60, tags, pose=HERE + np.array([5, 0, 0])))
    assert sensor.change > 0.6


def test_what_was_learned_of_a_tag_lapses_when_it_moves_or_the_frame_does():
    tags, facing = tag_map(10, 5), (0, 0, 0)
    learned = replace(tags, position=tags.position + 0.1)
    moved = replace(tags, position=tags.position + np.eye(10, 3) * 2)
    for stated in tags.position[:, :2], np.full((10, 2), np.nan):
        site = SiteTags(learned, stated, loss_terms(tags.yaw))
        position, loss, met = landmarks(moved, site, facing)
        assert met.tolist() == [False, False] + [True] * 8
        assert position == pytest.approx(np.r_[moved.position[:2], learned.position[2:]])
        assert not loss[:2].any()
        assert not landmarks(replace(tags, position=tags.position + 0.5), site, facing)[2].any()


def test_no_value_becomes_a_cell_outside_the_table():
    values = np.array([np.nan, -np.inf, np.inf, 0.26], np.float32)
    assert [nearest_cell(each, np.float32(10), np.int32(161)) for each in values] == [0, 0, 160, 83]


def test_distances_are_those_of_the_chosen_tags():
    places, chosen = np.random.default_rng(0).normal(size=(9, 2)).astype(np.float32), np.array([7, 2, 2])
    assert distances(places, chosen, places[0]) == pytest.approx(np.hypot(*(places[chosen] - places[0]).T))


def test_a_selection_of_misses_stands_for_all():
    rng = np.random.default_rng(0)
    near, importance, read = rng.permutation(80)[:60], rng.uniform(0.1, 1, 60), rng.random((3, 80)) < 0.3
    starts, scratch = np.r_[0, read.sum(axis=1).cumsum()], np.zeros(80, bool)
    missed = ~read & np.isin(np.arange(80), near)

    def weights(limit, draw):
        inquiry, tag, weight = select_misses(near, importance, np.flatnonzero(read) % 80, starts, scratch, limit, draw)
        assert len(tag) <= limit
        return np.bincount(inquiry * 80 + tag, weight, 240).reshape(3, 80)

    assert np.array_equal(weights(180, 0.0), missed)
    mean = np.mean([weights(20, draw) for draw in np.arange(0, 1, 0.001)], axis=0)
    assert mean == pytest.approx(1 * missed, abs=0.05)
    assert not scratch.any()
