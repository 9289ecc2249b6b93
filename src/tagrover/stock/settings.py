"""The `[ledger]` and `[reconcile]` tables of the settings file."""

from pydantic import PositiveFloat

from tagrover.settings import Settings


class LedgerSettings(Settings):
    silence_s: PositiveFloat = 3.0  # a reader that does not say when it polls may be down after this long
    kidnap_notice_s: PositiveFloat = 3.0  # how long a kidnapping may have gone unnoticed
    pose_gap_s: PositiveFloat = 2.5  # no pose is interpolated across a longer gap


class ReconcileSettings(Settings):
    moved_m: PositiveFloat = 1.0  # an item that has gone less far is where it was
