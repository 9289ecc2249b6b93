from dataclasses import replace

import numpy as np
import pytest
from stock.aisle import ROBOT, US_CHANNELS, drive, errors, roughly, shelf

from tagrover.stock import phase
from tagrover.stock._phase import likelihood
from tagrover.stock.phase import refine_by_phase

EPCS, POSITION = shelf(30, 4.0)
READERS = {
    "rising": {},
    "falling": {"sign": -1},
    "hopping through a cable": {"channels": US_CHANNELS, "offsets": 0.21 * US_CHANNELS, "sign": -1},
    "hopping at random": {"channels": US_CHANNELS, "offsets": np.random.default_rng(2).uniform(0, 7, 50)},
}


def plain_log_likelihood(candidates, reads, coherence):
    total, memory, mass = 0, 0, 0
    for *origin, turns, turns_per_m, weight, lasts in reads.astype(float):
        phasor = np.exp(2j * np.pi * (turns - turns_per_m * np.linalg.norm(candidates.T - origin, axis=1)))
        predicted = coherence * weight * lasts * memory / max(mass, 1)
        total += np.log((1 - abs(predicted) ** 2) / abs(phasor - predicted) ** 2)
        memory, mass = lasts * memory + weight * phasor, lasts * mass + weight
    return total


def test_the_kernel_is_the_wrapped_cauchy_likelihood():
    rng = np.random.default_rng(0)
    candidates, reads = rng.random((3, 3, 50), np.float32), rng.random((210, 7), np.float32)
    reads[:, 4] += 12
    reads[[0, 10], 6] = 0
    ratio = np.ones((3, 50))
    likelihood(candidates, reads, np.array([[0, 10], [10, 10], [10, 210]]), 0.85, ratio)
    ours = np.log(ratio)
    assert ours[0] == pytest.approx(plain_log_likelihood(candidates[0], reads[:10], 0.85), abs=0.01)
    assert not ours[1].any()
    assert ours[2] == pytest.approx(plain_log_likelihood(candidates[2], reads[10:], 0.85), abs=0.05)


@pytest.mark.parametrize("reader", READERS)
def test_phase_places_tags_to_a_few_centimetres(reader):
    journal = drive(EPCS, POSITION, until_x=6, speed=0.1, **READERS[reader])
    placement, coherent = refine_by_phase([(journal, ROBOT)], roughly(POSITION))
    assert coherent.all()
    assert np.median(errors(placement.position, POSITION)) < 0.04
    assert np.mean(errors(placement.position, POSITION) < 2 * placement.sigma_m) > 0.9


@pytest.mark.parametrize("useless", ["noise", "echoes", "absent"])
def test_a_tag_without_coherent_phase_keeps_its_first_position(useless):
    journal, base = drive(EPCS, POSITION, until_x=6), roughly(POSITION)
    spoilt = journal.reads.tag % 3 == 0
    noise, wander = np.random.default_rng(0).uniform(0, 6.28, spoilt.sum()), 1 + np.sin(journal.reads.time[spoilt] / 3)
    journal.reads.phase[spoilt] = {"noise": noise, "echoes": wander, "absent": np.nan}[useless]
    placement, coherent = refine_by_phase([(journal, ROBOT)], base)
    assert np.array_equal(coherent, np.arange(30) % 3 != 0)
    assert np.array_equal(placement.position[::3], base.position[::3])


@pytest.mark.parametrize(("spoilt_tags", "refined"), [(10, 20), (20, 0)])
def test_many_tags_are_searched_only_if_the_phase_helps_enough_of_them(spoilt_tags, refined, monkeypatch):
    monkeypatch.setattr(phase, "_MANY_TAGS", 10)
    monkeypatch.setattr(phase, "_USEFUL_SHARE_MIN", 0.5)
    journal = drive(EPCS, POSITION, until_x=6)
    spoilt = journal.reads.tag < spoilt_tags
    journal.reads.phase[spoilt] = np.random.default_rng(0).uniform(0, 6.28, spoilt.sum())
    assert refine_by_phase([(journal, ROBOT)], roughly(POSITION))[1].sum() == refined


def test_a_map_far_from_the_origin_loses_no_precision():
    far = np.array([5e5, 6e6, 0])
    journal = drive(EPCS, POSITION, until_x=6)
    journal = replace(journal, map_from_base=journal.map_from_base + far)
    placement, _ = refine_by_phase([(journal, ROBOT)], roughly(POSITION + far))
    assert np.median(errors(placement.position, POSITION + far)) < 0.04
