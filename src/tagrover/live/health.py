"""How a session is doing, in the shape of ROS diagnostics."""

from enum import IntEnum
from typing import NamedTuple

from tagrover.live.session import Mode, Session
from tagrover.world import State


class Level(IntEnum):
    OK, WARN, ERROR = range(3)


class Check(NamedTuple):
    name: str
    level: Level
    message: str
    values: dict[str, object]


_LEVELS = {State.TRACKING: Level.OK, State.UNCERTAIN: Level.WARN, State.LOST: Level.ERROR}


def check_localization(session: Session, problem: str = "") -> Check:
    """`problem` is what keeps scans from coming through, if that is known."""
    estimate = session.locator.estimate
    if estimate is None or not session.has_scans:
        cause = "waiting for the map" if not session.locator.ready else problem or "no scans are coming"
        return Check("localization", Level.ERROR if estimate else Level.WARN, cause, {"state": "waiting"})
    values: dict[str, object] = {"state": estimate.state.value, "fit": f"{estimate.fit:.2f}"}
    return Check("localization", _LEVELS[estimate.state], estimate.reason, values)


def check_count(session: Session) -> Check:
    held = session.interlock if session.mode == Mode.COUNTING and session.outfit.drives else ""
    failed = session.failure is not None or bool(session.logbook and session.logbook.fault)
    level = Level.ERROR if failed else Level.WARN if held or session.mode == Mode.PAUSED else Level.OK
    values: dict[str, object] = {"mode": session.mode.value}
    if session.helm:
        values |= {"policy": session.helm.pilot.outcome, "safety": session.helm.pilot.safety.reason}
    return Check("count", level, held or session.note, values)


def check_reader(session: Session) -> Check:
    if (reader := session.reader) is None:
        return Check("reader", Level.OK, "none is given", {})
    ports = reader.polled
    cause = reader.fault or ("reading" if ports else "it is silent, or has no antenna")
    values = {"ports": " ".join(map(str, ports)), "reads": reader.total}
    return Check("reader", Level.OK if ports else Level.ERROR, cause, values)
