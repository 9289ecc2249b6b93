import numpy as np
import pytest

from tagrover.errors import InputError
from tagrover.geometry import between
from tagrover.sim import FAULT_NAMES, Faults, Kidnapping, Outage, Simulator, drive_route, make_store, route_through
from tagrover.world import STOP, Command


def drive(faults, steps, command=STOP, store="concept", seed=0):
    simulator = Simulator(make_store(store, seed), seed, faults)
    return [(simulator.frame, simulator.truth)] + [simulator.step(command) for _ in range(steps)]


def test_a_seed_gives_the_same_frames_under_every_fault():
    first, second = (drive(Faults().with_named(FAULT_NAMES), 700, Command(0.3, 0.2), "aisles") for _ in range(2))
    for (one, _), (other, _) in zip(first, second, strict=True):
        assert one.scans[0].ranges.tobytes() == other.scans[0].ranges.tobytes()
        assert one.reads.phase.tobytes() == other.reads.phase.tobytes()
        assert one.odom_from_base.tobytes() == other.odom_from_base.tobytes()


def test_frames_hold_no_truth():
    simulator, seen = Simulator(make_store("lab")), 0
    assert not simulator.frame.odom_from_base.any()
    for _ in range(50):
        before = simulator.frame.time
        frame, truth = simulator.step(Command(0, 1))
        for tag in frame.reads.tag:
            assert tag <= seen
            seen += tag == seen
        assert frame.map_from_base is None
        assert not len(frame.reads) or len(frame.reads.epcs) == seen
        assert ((frame.reads.time > before) & (frame.reads.time <= frame.time)).all()
    assert seen == truth.tags_read == (simulator.first_read_step >= 0).sum() > 10


def test_an_outage_is_silent_and_says_so():
    frames = [frame for frame, _ in drive(Faults(outages=[Outage(step=10, steps=10)]), 30, store="lab")]
    assert [i for i, frame in enumerate(frames) if frame.polled == ()] == list(range(10, 20))
    assert not any(len(frame.reads) for frame in frames[10:20])
    assert any(len(frame.reads) for frame in frames[20:])


@pytest.mark.parametrize("carried", [False, True])
def test_a_kidnapping_leaves_the_wheels_still(carried):
    kidnapping = Kidnapping(step=5, distance_m=(3, 4), keep_heading=True, carried=carried)
    frames, truths = zip(*drive(Faults(kidnappings=[kidnapping]), 150), strict=True)
    jump = between(truths[0].map_from_base, truths[-1].map_from_base)
    flagged = [truth.step for truth in truths if truth.kidnapped]
    assert 3 <= np.hypot(*jump[:2]) <= 4
    assert jump[2] == pytest.approx(0, abs=1e-9)
    assert flagged[0] == 5
    assert len(flagged) >= 30 if carried else len(flagged) == 1
    assert not frames[-1].odom_from_base.any()
    assert truths[-1].metres == 0


def test_a_kidnapping_to_a_chosen_pose():
    simulator = Simulator(make_store("aisles"))
    simulator.kidnap(Kidnapping(pose=(10.3, 8, 1)))
    assert simulator.step(STOP)[1].map_from_base == pytest.approx([10.3, 8, 1])
    simulator.kidnap(Kidnapping(pose=(0, 0, 0)))
    with pytest.raises(InputError, match="does not fit"):
        simulator.step(STOP)


def test_slip_misleads_the_odometry():
    def surplus(faults):
        frames, truths = zip(*drive(faults, 300, Command(0.2, 0.6)), strict=True)
        counted = np.diff([frame.odom_from_base[:2] for frame in frames], axis=0)
        return np.hypot(*counted.T).sum() / truths[-1].metres

    assert surplus(Faults()) < 1.08 < 1.15 < surplus(Faults(slips_per_minute=60))


def test_a_crowd_blocks_half_the_beams_and_a_standing_robot_hits_nobody():
    truths = [truth for _, truth in drive(Faults().with_named(["crowd", "people"]), 600)]
    assert np.percentile([truth.blocked_share for truth in truths], 90) > 0.45
    assert truths[-1].collisions == truths[-1].people_hit == 0


def test_a_blind_robot_drives_into_people():
    truth = drive(Faults(people=8), 1000, Command(0.4, 0.5), "lab")[-1][1]
    assert truth.collisions >= truth.people_hit > 0


def test_fixtures_move_with_their_goods_but_not_on_the_map():
    store = make_store("concept-wide", 3)
    moved = Simulator(store, faults=Faults(moved_fixtures=0.2)).store
    shifts = np.array([(b.seen - a.seen)[0, :2] for a, b in zip(store.fixtures, moved.fixtures, strict=True)])
    assert shifts.any(axis=1).sum() == np.ceil(0.2 * (len(shifts) - 1))
    np.testing.assert_allclose((moved.goods.position - store.goods.position)[:, :2], shifts[store.goods.fixture])
    np.testing.assert_array_equal(moved.grid.cells, store.grid.cells)


@pytest.mark.parametrize("seed", range(3))
def test_a_blocked_aisle_cuts_off_a_stretch_of_floor(seed):
    store = make_store("aisles", seed)
    blocked = Simulator(store, seed, Faults(blocked_aisle=True)).store
    assert 6 < (store.floor.reachable.sum() - blocked.floor.reachable.sum()) / 100 < 12
    np.testing.assert_array_equal(blocked.grid.cells, store.grid.cells)


def test_a_route_is_resumed_after_a_kidnapping():
    store = make_store("aisles")
    simulator = Simulator(store, faults=Faults(kidnappings=[Kidnapping(step=100, pose=(7.5, 8, 0))]))
    *_, (_, truth) = drive_route(simulator, route_through(store, [(1.9, 12)]))
    assert truth.map_from_base[:2] == pytest.approx([1.9, 12], abs=0.2)
    assert truth.collisions == 0


def test_an_unknown_fault_is_refused():
    with pytest.raises(InputError, match="wheel-slip"):
        Faults().with_named(["ice"])
