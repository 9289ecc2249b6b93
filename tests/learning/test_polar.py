"""The polar policy's maps, network and agenda, and the one that is shipped."""

import csv
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from navigation.floors import drive, estimate_at, mask, pilot_for, scanned, shop
from safetensors.numpy import load_file, save_file

import tagrover
from tagrover.errors import InputError
from tagrover.geometry import wrap_angle
from tagrover.learning.agenda import Agenda
from tagrover.learning.polar._maps import draw_room
from tagrover.learning.polar.haunts import Haunts
from tagrover.learning.polar.maps import BEARINGS, CHANNELS, ROOM_RINGS_M, polar_maps
from tagrover.learning.polar.network import best_bearing, scores, shapes
from tagrover.learning.senses import Senses
from tagrover.learning.weights import SHIPPED
from tagrover.navigation.layer import middles_of
from tagrover.navigation.masks import Masks
from tagrover.navigation.roadmap import Roadmap
from tagrover.navigation.settings import NavigationSettings
from tagrover.sim import Faults, Goods, Outage, Simulator, Store, rectangle, round_rack, walls

ANGLES = np.arange(BEARINGS) * math.tau / BEARINGS
seeds = st.integers(0, 2**32)


@given(seeds, st.integers(0, 40))
def test_the_room_is_the_distance_to_the_nearest_point(seed, count):
    ahead, left = np.random.default_rng(seed).uniform(-4, 4, (2, count))
    room = np.ones((BEARINGS, len(ROOM_RINGS_M)))
    draw_room(room, ROOM_RINGS_M, ahead, left)
    places = np.outer(np.exp(1j * ANGLES), ROOM_RINGS_M)
    np.testing.assert_allclose(room, np.abs(places[..., None] - (ahead + 1j * left)).min(axis=2, initial=1), atol=1e-9)


@given(seeds, st.integers(0, BEARINGS))
def test_but_for_its_sense_of_ahead_the_network_turns_with_its_maps(seed, turn):
    rng = np.random.default_rng(seed)
    weights = {name: rng.normal(0, 0.2, shape) * (name != "bearing") for name, shape in shapes(8).items()}
    maps = rng.integers(256, size=(BEARINGS, CHANNELS))
    np.testing.assert_allclose(scores(weights, np.roll(maps, turn, 0)), np.roll(scores(weights, maps), turn))


@given(st.floats(-math.pi, math.pi), st.floats(1.0, 5.0))
def test_of_two_ways_it_takes_the_likelier_and_not_their_mean(first, apart):
    chances = sum(share * np.exp(40 * np.cos(ANGLES - way)) for share, way in ((0.6, first), (0.4, first + apart)))
    assert abs(wrap_angle(best_bearing(np.log(chances)) - first)) < 0.05


def standing(racks, yaw=0.0, speed_mask=None):
    """The senses and the agenda of a robot at (6, 6) in a hall, after its first scans."""
    fixtures = [walls(rectangle(0, 0, 12, 12)), *(round_rack(x, y, 0.5) for x, y in racks)]
    store = Store(fixtures, Goods.at(np.array([[*racks[0], 1.0]]), np.random.default_rng(0)), np.array([6, 6, yaw]))
    senses = Senses(store.robot, masks=Masks(store.robot, NavigationSettings(), speed=speed_mask))
    frame = Simulator(store).frame
    senses.take_in(frame, estimate_at(frame.time, store.start), 0.3)
    agenda = Agenda(senses, 5.0)
    agenda.update(0.0, store.start[:2])
    return senses, agenda, store.start


@pytest.mark.parametrize("yaw", [0.0, 2.0])
def test_the_maps_show_a_rack_at_its_bearing_and_no_wall_while_it_waits(yaw):
    maps = polar_maps(*standing([(6, 8)], yaw))
    for rings in np.hsplit(maps, [len(ROOM_RINGS_M)]):
        mean = rings.sum(axis=1) @ np.exp(1j * ANGLES) / rings.sum()
        assert abs(wrap_angle(np.angle(mean) - (math.pi / 2 - yaw))) < 0.15
        assert abs(mean) > 0.7


@pytest.mark.parametrize(("speed_mask", "slower"), [(None, 1), (mask(0, 0, 10, 7, 60), 2.5)])
def test_a_robot_that_gets_nowhere_is_shown_the_nearest_rack_and_then_the_next(speed_mask, slower):
    _, agenda, pose = standing([(6, 8), (2, 6)], speed_mask=speed_mask)
    shown = []
    for time in np.arange(0, 22, 0.3):
        agenda.update(slower * time, pose[:2])
        shown.append([np.hypot(*(middles_of(agenda.cells) - face).T).min() < 0.3 for face in ([6, 7.5], [2.5, 6])])
    assert (shown[0], shown[30], shown[-1]) == ([True, True], [True, False], [False, True])


def test_a_stay_in_vain_puts_the_robot_off_blocked_bearings_most_and_a_useful_one_off_none():
    senses, agenda, pose = standing([(7.1, 6)])
    haunts, maps = Haunts(agenda, 0.3), polar_maps(senses, agenda, pose)
    assert not haunts.aversion(maps, pose).any()
    agenda.idle_s = 10.0
    aversion = [haunts.aversion(maps, pose) for _ in range(20)][-1]
    assert aversion.max() == aversion[0] == pytest.approx(20 * 0.3, rel=0.1)
    assert aversion[BEARINGS // 2] < 0.01


@pytest.mark.parametrize("store", ["concept", "concept-wide", "corners"])
def test_the_shipped_policy_reads_a_store_and_touches_nothing(store, tmp_path):
    run = tagrover.evaluate(policy="cmrm", store=store, episodes=2, seed=500, safety=False, workers=1, out=tmp_path)
    assert run.summary["scanned"] > 0.97
    assert run.summary["collisions"] == 0


def test_it_drives_without_a_roadmap_and_so_without_a_planner(monkeypatch):
    monkeypatch.delattr(Roadmap, "of")
    simulator = Simulator(shop())
    drive(simulator, pilot_for(shop(), "cmrm"), 900)
    assert scanned(simulator) > 0.95


def test_a_robot_that_is_shut_in_says_what_it_left():
    pilot = pilot_for(shop(), "cmrm", keep_out=mask(0, 0, 4, 4, 100))
    drive(Simulator(shop()), pilot, 5)
    assert sum(gap.length_m for gap in pilot.unreached) > 20


@pytest.mark.parametrize("known_map", [False, True])
def test_it_waits_for_a_dead_reader_and_ends_its_count_when_all_is_swept(known_map):
    store = shop()
    simulator = Simulator(store, 0, Faults(outages=(Outage(step=100, steps=600),)))
    pilot = pilot_for(store, "cmrm", grid=store.grid if known_map else None)
    rows = drive(simulator, pilot)
    assert not rows[110:690, 3:].any()
    assert pilot.outcome == "no new tags, and every face is swept or given up"
    assert scanned(simulator) > 0.99
    assert sum(gap.length_m for gap in pilot.unreached) < 2


def test_the_command_line_takes_it_by_name_whatever_folder_has_that_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cmrm").mkdir()
    cli("evaluate", "--policy", "cmrm", "--episodes", 1, "--step-limit", 200, "--out", "figures")
    assert float(next(csv.DictReader((tmp_path / "figures/episodes.csv").read_text().splitlines()))["scanned"]) > 0


def test_it_is_small():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 5e6


@pytest.mark.parametrize(("score", "cause"), [(np.zeros(3), "does not fit"), (np.full(48, np.nan), "not numbers")])
def test_bad_weights_are_named(score, cause, tmp_path):
    weights = shutil.copytree(SHIPPED, tmp_path / "policy") / "policy.safetensors"
    save_file(load_file(weights) | {"score": score}, weights)
    with pytest.raises(InputError, match=cause):
        tagrover.simulate(policy=weights.parent, out=tmp_path / "drive")
