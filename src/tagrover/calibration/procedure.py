"""Calibration from start to end: check the installation, learn the model, and tune it by replay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from tagrover.calibration import checks
from tagrover.calibration.checks import Finding
from tagrover.calibration.learning import Learned, best_tags, learn, only
from tagrover.calibration.recording import Recording, sight
from tagrover.calibration.search import Search, Spread, cross_validate, tune_trust
from tagrover.calibration.settings import CalibrationSettings
from tagrover.errors import InputError
from tagrover.geometry import Floats
from tagrover.progress import Progress, silent
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.placement import place_sighted
from tagrover.stock.sightings import Sightings
from tagrover.world import EpcIndex, Robot, TagMap

_WIRING_TAGS = 40


@dataclass(frozen=True, eq=False)
class Calibration:
    model: ReaderModel
    findings: list[Finding]
    search: Search
    learned: Learned  # the default model's fit, which the checks rest on whatever the method

    @property
    def chance(self) -> Floats:
        """What the model says of each of the fit's samples."""
        learned = self.learned
        return self.model.chance_at(learned.antennas[0], learned.points) if self.model.plain else learned.chance


def calibrate_reader(
    recordings: Sequence[Recording],
    robot: Robot,
    survey: TagMap | None = None,
    settings: CalibrationSettings | None = None,
    seed: int = 0,
    progress: Progress = silent,
    spread: Spread = map,
) -> Calibration:
    method = (settings or CalibrationSettings()).method
    epcs = EpcIndex(survey.epcs.names if survey else ())
    recordings = [each.numbered(epcs) for each in recordings]
    known = len(survey or epcs)

    stated, findings = checks.check_ports(recordings, robot)
    sighted = lru_cache(1)(partial(sight, recordings, stated))  # mostly, the clock is right
    findings += checks.check_drive(recordings, sighted(0.0)[0], known)
    # Swapped ports can look like a late clock, and the reverse, so the wiring is checked at both times.
    offsets = dict.fromkeys([0.0, checks.find_clock_offset(recordings, stated, survey.position if survey else None)])
    wirings = {offset: _check_wiring(sighted(offset)[0], survey, known) for offset in offsets}
    offset_s, wiring = max(wirings.items(), key=lambda each: each[1].agreement)
    if wiring.agreement < 1:
        suspects = "the tag file is in the frame of the poses" if survey else "the poses are right"
        raise InputError(
            f"the reads do not depend on where the robot was; check the clock, the robot file, and that {suspects}"
        )
    progress("Checking the antennas", 1.0)

    sightings, velocity = sighted(offset_s)
    learned = learn(replace(sightings, antennas=wiring.antennas), velocity, epcs, survey, progress)
    if traded := checks.find_traded_places(wiring.antennas, learned.antennas):
        learned = learn(replace(sightings, antennas=traded[0]), velocity, epcs, survey, progress)
        findings.append(traded[1])
    offset_s += learned.model.time_offset_s
    findings += wiring.findings + learned.findings
    if offset_s:
        findings.append(Finding("clock", f"The reader's clock seems to be off: {offset_s:+.2f} s is added to it."))

    if any(each.kind in ("swapped", "turned", "mount", "clock", "weak") for each in findings):
        findings.append(Finding("advice", "The model allows for the robot as it is. If you mend it, calibrate again."))

    assert learned.model.site is not None
    found, placed = stated.model_copy(update={"antennas": learned.antennas}), learned.model.site.tags
    if method == "default":
        model = replace(learned.model, time_offset_s=offset_s)
        model, search = tune_trust(model, recordings, placed, found, seed, progress, spread)
    else:
        tags = survey or placed
        numbered = EpcIndex(tags.epcs.names)
        recordings = [each.numbered(numbered) for each in recordings]
        model, search = cross_validate(method, recordings, tags, found, offset_s, seed, progress, spread)
        model = model if survey else replace(model, site=replace(learned.model.site, loss=np.zeros((len(tags), 5))))
    mounts = tuple((old, new) for old, new in zip(stated.antennas, learned.antennas, strict=True) if old != new)
    return Calibration(replace(model, mounts=mounts), findings, search, learned)


def _check_wiring(sightings: Sightings, survey: TagMap | None, known: int) -> checks.Wiring:
    tags, generic = best_tags(sightings, known, _WIRING_TAGS), ReaderModel.generic(sightings.antennas)

    def locate(rewired: Sightings) -> Floats:
        return survey.position[tags] if survey else place_sighted(rewired, generic, len(tags), effort=0.02).position

    return checks.check_wiring(only(sightings, tags), locate, survey is not None)
