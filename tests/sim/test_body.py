import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagrover.geometry import between, compose
from tagrover.sim import (
    Goods,
    NoiseSettings,
    Simulator,
    SimulatorSettings,
    Store,
    make_store,
    rack,
    rectangle,
    round_rack,
    walls,
)
from tagrover.sim._shapes import nearest, stamp_clearance
from tagrover.world import Command, Lidar, Robot

EXACT = SimulatorSettings(noise=NoiseSettings(**dict.fromkeys(NoiseSettings.model_fields, 0)))
seeds = st.integers(0, 10**6)


def room(*fixtures, start=(1, 5, 0), robot=None, settings=EXACT):
    goods = Goods.at([], np.random.default_rng(0))
    store = Store([walls(rectangle(0, 0, 10, 10)), *fixtures], goods, np.array(start, float), robot or Robot())
    return Simulator(store, settings=settings)


def hold(simulator, command, steps):
    return [simulator.step(command) for _ in range(steps)]


def distances(shapes, point):
    along, offset = shapes[:, 2:4] - shapes[:, :2], point - shapes[:, :2]
    share = np.clip((offset * along).sum(1) / np.maximum((along**2).sum(1), 1e-18), 0, 1)
    return np.linalg.norm(offset - share[:, None] * along, axis=1) - shapes[:, 4]


def cast(shapes, origin, angles):
    ray = np.c_[np.cos(angles), np.sin(angles)][:, None]
    offset, along = shapes[:, :2] - origin, shapes[:, 2:4] - shapes[:, :2]

    def cross(a, b):
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]

    with np.errstate(all="ignore"):
        share = cross(offset, ray) / cross(ray, along)
        to_side = np.where((share >= 0) & (share <= 1), cross(offset, along) / cross(ray, along), np.nan)
        to_disc = (offset * ray).sum(-1) - np.sqrt(shapes[:, 4] ** 2 - cross(offset, ray) ** 2)
    ranges = np.where(shapes[:, 4] > 0, to_disc, to_side)
    return np.where(ranges > 0, ranges, np.inf).min(axis=1)


@given(seeds)
def test_distances_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    shapes = rng.uniform(0, 4, (8, 5)) * [1, 1, 1, 1, 0.05]
    clearance = np.full((40, 40), 1.0)
    stamp_clearance(shapes, 0.0, 0.0, 0.1, 1.0, clearance)
    cell = rng.integers(40, size=2)
    expected = distances(shapes, point := (cell + 0.5) / 10)
    assert nearest(shapes, *point, 9.0) == (expected.argmin(), pytest.approx(expected.min()))
    assert clearance[cell[1], cell[0]] == pytest.approx(min(expected.min(), 1.0))


@given(seeds, st.sampled_from([90, 270, 360]), st.booleans())
def test_scans_agree_with_numpy(seed, field, upside_down):
    lidar = Lidar(x=0.1, y=-0.05, yaw_deg=seed % 360, field_deg=field, beams=200, upside_down=upside_down)
    simulator = Simulator(make_store("corners", seed, Robot(lidars=[lidar])), settings=EXACT)
    (scan,) = simulator.frame.scans
    pose = compose(simulator.truth.map_from_base, scan.base_from_lidar)
    expected = cast(simulator.store.seen, pose[:2], pose[2] + scan.angles)
    assert (scan.angle_step < 0) == upside_down
    np.testing.assert_allclose(scan.ranges, np.where(expected < 12, expected, np.inf), atol=1e-4)


def test_speeds_and_accelerations_are_limited():
    simulator = room()
    metres = [truth.metres for _, truth in hold(simulator, Command(9, 0), 20)]
    speeds = np.diff([0, *metres]) / EXACT.step_s
    assert speeds.max() == pytest.approx(0.5)
    assert np.diff(speeds).max() / EXACT.step_s == pytest.approx(1.0)
    with pytest.raises(ValueError, match="not finite"):
        simulator.step(Command(np.nan, 0))


@pytest.mark.parametrize(("settings", "low", "high"), [(EXACT, 0, 1e-9), (SimulatorSettings(), 0.02, 2)])
def test_odometry_drifts_only_by_its_noise(settings, low, high):
    simulator = room(start=(5, 2, 0), settings=settings)
    frame, truth = hold(simulator, Command(0.5, 0.2), 400)[-1]
    error = between(simulator.store.start, truth.map_from_base) - frame.odom_from_base
    assert low <= np.hypot(*error[:2]) < high


def test_it_slides_along_a_round_rack_and_sticks_on_a_corner():
    steps = round(16 / EXACT.step_s)
    _, past = hold(room(round_rack(4, 5.4, 0.5)), Command(0.4, 0), steps)[-1]
    frame, stuck = hold(simulator := room(rack(rectangle(4, 5.15, 5, 6))), Command(0.4, 0), steps)[-1]
    assert past.map_from_base[0] > 5
    assert stuck.map_from_base[0] < 4
    assert frame.bumped
    assert past.collisions == stuck.collisions == 1
    hold(simulator, Command(-0.4, 0), 20)
    assert hold(simulator, Command(0.4, 0), 40)[-1][1].collisions == 2


def test_overhanging_goods_are_hit_but_not_seen():
    simulator = room(rack(rectangle(3, 4, 4, 6), overhang=0.1), robot=Robot(lidars=[Lidar()]))
    frame, truth = hold(simulator, Command(0.5, 0), 120)[-1]
    assert truth.collisions == 1
    assert frame.scans[0].ranges.min() == pytest.approx(0.35, abs=1e-3)


@given(seeds, st.sampled_from([0.1, 2.0]))
def test_it_never_enters_a_fixture(seed, step_s):
    simulator = Simulator(make_store("lab", seed), seed, settings=SimulatorSettings(step_s=step_s))
    for linear, angular in np.random.default_rng(seed).uniform([-0.3, -0.5], [0.8, 0.5], (8, 2)):
        for _, truth in hold(simulator, Command(linear, angular), 15):
            assert distances(simulator.store.solids, truth.map_from_base[:2]).min() > 0.18 - 2e-3
            assert (abs(truth.map_from_base[:2] - 2.5) < 2.5).all()
