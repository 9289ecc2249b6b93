"""When a pose deserves to be called tracking."""

import math
from collections.abc import Callable

from tagrover.localization.recovery import PLAUSIBLE, Recovery
from tagrover.localization.scan_map import Places
from tagrover.world import State

Verdict = tuple[State, str]

_CONVINCING = 0.8  # agreement that a wrong map hardly gives
_FAIR, _FAIR_AT_START = 0.6, 0.65
_BELOW_TYPICAL = 0.15  # on a proven map, a found place may agree this much less than the track did
_CLEAR = 0.03  # so few beams through walls mean that whatever does not fit stands in front of the map's walls
_OUTDONE = 0.15  # a start is not believed while another place agrees so much better
_PROOF_TRAVEL = 5.0  # metres or radians of fair agreement that are as convincing
_MISFIT, _MISFIT_S, _MISFIT_SCANS = 0.1, 5.0, 8
_SAG = 0.45
_HOLD = 0.2  # the least fit that keeps a pose from drifting
_SIGMA_MAX_M = 0.5


class Trust:
    """It takes more to enter the tracking state than to stay in it, and most of all on a map that is yet unproven."""

    def __init__(self, map_proven: bool = False) -> None:
        self.confirmed = False  # the current pose
        self._map_proven = map_proven
        self._proof = 0.0  # travel with fair agreement
        self._good_scans = 0
        self._typical = _CONVINCING  # agreement while tracking
        self._misfit_since, self._misfits = math.inf, 0

    def doubt(self) -> None:
        """Start again from no confirmed pose."""
        self.confirmed, self._proof, self._good_scans, self._misfits = False, 0.0, 0, 0

    def judge_track(
        self, place: Places, sag: float, moved: float, time: float, rival_lead: Callable[[], float]
    ) -> Verdict:
        """`rival_lead` searches the whole map, and is asked only about a start that is not yet confirmed."""
        agreement = place.agreement[0]
        if self.confirmed:
            misfit = agreement + place.unmapped[0] < _MISFIT
        else:
            misfit = agreement < PLAUSIBLE or rival_lead() > _OUTDONE
        self._misfits = self._misfits + 1 if misfit else 0
        self._misfit_since = time if self._misfits <= 1 else self._misfit_since
        if self._misfits >= _MISFIT_SCANS and time - self._misfit_since >= _MISFIT_S:
            return State.LOST, "the scans have stopped fitting the map" if self.confirmed else "the start does not fit"
        if not self.confirmed:
            fits = agreement > _FAIR_AT_START or place.crossing[0] < _CLEAR or self._convinces(agreement, moved)
            if misfit or not fits:
                return State.UNCERTAIN, "the scans have not confirmed the start"
            self.confirmed = self._map_proven = True
        if self._misfits or sag > _SAG:
            return State.UNCERTAIN, "this scan does not fit the map"
        if place.fit[0] < _HOLD < place.unmapped[0]:
            return State.UNCERTAIN, "the robot sees little that is on the map"
        self._typical += min(0.05 * moved, 0.1) * (agreement - self._typical)
        return self._judge_spread(place, "the scan fits the map")

    def judge_blind(self, place: Places) -> Verdict:
        """For a scan with no return."""
        if not self.confirmed:
            return State.UNCERTAIN, "the lidar sees nothing"
        return self._judge_spread(place, "the lidar sees nothing; following the odometry")

    def judge_search(self, recovery: Recovery) -> Verdict:
        agreement, places = recovery.best.agreement[0], len(recovery.contenders)
        if not recovery.steady:
            self._proof, self._good_scans = 0.0, 0
        convinced = self._convinces(agreement, recovery.moved * recovery.steady)
        self._good_scans = self._good_scans + 1 if places == 1 and agreement > PLAUSIBLE else 0
        if agreement <= PLAUSIBLE:
            return State.LOST, "no place on the map fits the scan"
        if places > 1:
            return State.UNCERTAIN, f"{places} places fit"
        if not (convinced and recovery.steady and self._good_scans >= (1 if self._map_proven else 2)):
            return State.UNCERTAIN, "one place fits best, but is not confirmed"
        self.confirmed = self._map_proven = True
        return State.TRACKING, "one place fits"

    def _convinces(self, agreement: float, moved: float) -> bool:
        self._proof = self._proof + moved if agreement > _FAIR else 0.0
        enough = max(self._typical - _BELOW_TYPICAL, PLAUSIBLE) if self._map_proven else _CONVINCING
        return agreement > enough or self._proof > _PROOF_TRAVEL

    def _judge_spread(self, place: Places, reason: str) -> Verdict:
        if place.covariances[0, 0, 0] + place.covariances[0, 1, 1] > _SIGMA_MAX_M**2:
            return State.UNCERTAIN, "nothing in view holds the position"
        return State.TRACKING, reason
