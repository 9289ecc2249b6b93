import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tagrover.sim import Goods, RadioSettings, Store, _radio, rack, rectangle, walls
from tagrover.sim.radio import Radio
from tagrover.world import Antenna, Reads, Robot

NOBODY = np.empty((0, 5))
CLEAN = RadioSettings(echo_db=-200, rssi_sigma_db=0, phase_sigma=0, phase_jump_share=0, channels_mhz=(915,))


def store_of(positions, *fixtures, beam_deg=70, roll=np.pi / 2):
    goods = Goods.at(positions, np.random.default_rng(0), yaw=np.pi)
    goods = replace(goods, roll=np.full(len(goods), roll), detuning_db=np.zeros(len(goods)))
    return Store(fixtures, goods, np.zeros(3), Robot(antennas=[Antenna(port=3, beam_deg=beam_deg)]))


def listen(store, settings=CLEAN, seconds=2, speed=0.0, people=NOBODY, seed=0):
    radio = Radio(store, np.random.default_rng(seed), settings)
    moves = [(np.array([speed * t, 0, 0, speed / 10, 0, 0]), t) for t in np.arange(0, seconds, 0.1)]
    return Reads.join([radio.listen(move, t, 0.1, people, 0.0)[0] for move, t in moves])


def test_rssi_follows_the_link_budget_in_numpy():
    rng = np.random.default_rng(1)
    settings = CLEAN.overridden(power_dbm=40, saturation=0.0)
    store = store_of(np.c_[rng.uniform(0.5, 2, 30), rng.uniform(-1, 1, 30), rng.uniform(0.5, 1.5, 30)], beam_deg=360)
    reads = listen(store, settings)
    offset = store.goods.position[store.tags.epcs.translate(reads.tag, reads.epcs)] - [0, 0, 1]
    distance = np.linalg.norm(offset, axis=1)
    dipole = 2.15 + 10 * np.log10(1 - 0.9 * (offset[:, 2] / distance) ** 2)
    one_way = 20 * np.log10(0.3276 / (4 * np.pi * distance)) + dipole - 3 - settings.system_loss_db
    assert len(reads.epcs) == 30
    np.testing.assert_allclose(reads.rssi_dbm, 40 + 2 * one_way - settings.backscatter_loss_db, atol=0.3)


def test_shadows_agree_with_numpy():
    rng = np.random.default_rng(2)
    loss = np.kron(rng.random((5, 5)), np.ones((10, 10))).astype(np.float32)
    for start, end in rng.uniform(0, 5, (30, 2, 2)):
        column, row = (np.linspace(start, end, 2000) * 10).astype(int).T
        expected = loss[row, column].mean() * np.linalg.norm(end - start)
        assert _radio._shadow(loss, 0.0, 0.0, NOBODY, *start, *(end - start)) == pytest.approx(expected, abs=0.1)


def test_the_beam_orientation_fixtures_and_people_all_cost_signal():
    def rssi(*arguments, people=NOBODY, **options):
        settings = CLEAN.overridden(power_dbm=40, saturation=0.0)
        return listen(store_of(*arguments, **options), settings, people=people).rssi_dbm.mean()

    ahead = rssi([1, 0, 1])
    assert ahead - rssi([np.cos(0.611), np.sin(0.611), 1]) == pytest.approx(6, abs=0.6)  # 3 dB each way at 35°
    assert ahead - rssi([1, 0, 1], rack(rectangle(0.3, -1, 0.7, 1))) == pytest.approx(2 * 0.4 * 15, abs=2)
    assert ahead - rssi([1, 0, 1], people=np.array([[0.5, 0, 0.5, 0, 0.2]])) > 15
    assert rssi([0.5, 0, 1.6], roll=0, beam_deg=360) > rssi([0.5, 0, 1.6], beam_deg=360) + 4


@pytest.mark.parametrize("rising", [True, False])
def test_phase_is_the_round_trip_with_half_turn_jumps(rising):
    settings = CLEAN.overridden(phase_jump_share=0.2, phase_rises_with_range=rising)
    reads = listen(store_of([2.2, 0, 1]), settings, seconds=15, speed=0.1)
    round_trip = 4 * np.pi * (2.2 - 0.1 * reads.time) * 915 / 299.792458
    rest = np.exp(1j * (reads.phase - (1 if rising else -1) * round_trip))
    assert abs((rest**2).mean()) > 0.999
    assert abs(rest.mean()) == pytest.approx(0.6, abs=0.1)


def test_each_hop_shifts_the_phase():
    reads = listen(store_of([1, 0, 1]), CLEAN.overridden(channels_mhz=(903, 910, 927)))
    assert len(set(reads.frequency_mhz)) == len(set(reads.phase)) == 3
    assert (np.diff(reads.time) > 0).all()


def test_fading_belongs_to_the_place_and_not_to_the_drive():
    store, settings = store_of([1.5, 1.5, 1]), CLEAN.overridden(echo_db=3.5, power_dbm=40, garbled_share=0.0)
    first, second = (listen(store, settings, seconds=10, speed=0.1, seed=seed).rssi_dbm for seed in (1, 2))
    np.testing.assert_array_equal(first, second)
    assert first.std() > 2
    assert listen(store, settings).rssi_dbm.std() == 0


def test_tags_in_range_share_the_read_rate_fairly():
    rng = np.random.default_rng(3)
    few, many = (listen(store_of(rng.uniform([0.8, -0.2, 0.8], [1, 0.2, 1.2], (n, 3))), seconds=4) for n in (10, 2000))
    assert len(many) == pytest.approx(4 * 240 * (1 - CLEAN.garbled_share), rel=0.04)
    assert len(many.epcs) == len(many)  # none answers twice before all have answered
    assert np.bincount(few.tag).min() > 40


def test_a_tag_deep_behind_walls_is_not_readable():
    vault = rack(rectangle(2.2, -3, 8, 3), loss_db_per_m=60)
    store = store_of([[1, 1, 1], [5, 0, 1], [2.1, 0, 1]], walls(rectangle(-2, -2, 2, 2)), vault)
    assert Radio(store, np.random.default_rng(0)).readable().tolist() == [True, False, True]


def test_it_agrees_with_a_real_reader(data):
    benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks/simulator_radio.py")
    real, simulated = benchmark["compare"](data / "rfid/shelves", [15, 16], seeds=1)
    chance, _, rssi, _ = abs(real - simulated)[:, 0, benchmark["EDGES"][1:] <= 4].max(axis=1)
    assert chance < 0.15
    assert rssi < 4
