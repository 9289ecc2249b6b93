"""The `[learning]` table of the settings file, and the presets. Importing this needs no PyTorch."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from tagrover.errors import InputError
from tagrover.settings import Settings

LOCAL_GRID = 4  # the FCNs' features are this many tokens square
_POLAR_KEYS = {"network", "horizon_s", "decide_s", "width"}
_Width = Annotated[int, Field(ge=1, le=4096)]


class ModelSettings(Settings):
    """What a trained policy is. The defaults are the preset `compact`."""

    # The paper's: whole, without FCNs, FCNs alone, or its baseline. Or ours, which uses only the keys in _POLAR_KEYS.
    network: Literal["cmrm", "attention", "fcn", "rirl", "polar"] = "cmrm"
    encoder: Literal["clip", "resnet18"] = "clip"
    action: Literal["waypoint", "velocity"] = "waypoint"
    horizon_s: float = Field(default=2.0, gt=0, le=30)  # a waypoint is where the teacher was this much later
    decide_s: float = Field(default=0.6, gt=0, le=5)
    pixels: int = Field(default=64, ge=32, le=448, multiple_of=32)
    views_m: tuple[PositiveFloat, ...] = Field(default=(8.0, 24.0), min_length=1, max_length=4)
    steps: int = Field(default=8, ge=1, le=256)  # T
    stride: int = Field(default=4, ge=1, le=64)  # decisions from one of those steps to the next
    channels: tuple[_Width, ...] = Field(default=(16, 24), min_length=1)
    width: _Width = 48
    hidden: _Width = 96
    heads: PositiveInt = 2
    reasoner_layers: int = Field(default=1, ge=1, le=24)
    decoder_layers: int = Field(default=1, ge=1, le=24)
    dropout: float = Field(default=0.1, ge=0, lt=1)

    @property
    def uses_encoder(self) -> bool:
        return self.network in ("cmrm", "attention")

    @property
    def uses_fcns(self) -> bool:
        return self.network in ("cmrm", "fcn")

    def in_use(self) -> dict[str, object]:
        return self.model_dump(include=_POLAR_KEYS if self.network == "polar" else None)

    @model_validator(mode="after")
    def _sizes_divide(self) -> Self:
        if self.network == "polar":
            if self.action != "waypoint":
                raise ValueError("the polar network's `action` is a waypoint")
            return self
        if self.width % self.heads:
            raise ValueError("`heads` must divide `width`")
        if self.pixels % (shrink := LOCAL_GRID << len(self.channels)):
            raise ValueError(f"with so many `channels`, `pixels` must be a multiple of {shrink}")
        return self


class TrainingSettings(Settings):
    # The budget is the last of these three that is given. Only `minutes` depends on the machine's speed.
    minutes: PositiveFloat = 5.0
    passes: PositiveFloat | None = None  # over the samples
    updates: PositiveInt | None = None
    batch: PositiveInt = 64
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.1
    validation_share: float = Field(default=0.1, gt=0, lt=1)  # of the episodes
    dagger_rounds: int = Field(default=4, ge=1, le=100)


class LearningSettings(Settings):
    model: ModelSettings = Field(default_factory=ModelSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    encoder_folder: Path | None = None  # holds the encoder's weights, for a robot that is offline
    quiet_s: PositiveFloat = 20.0  # with no new tag for so long, the count ends if every fixture has been swept
    patience_s: PositiveFloat = 120.0  # and for so long, it ends anyway

    def with_preset(self, name: str) -> Self:
        """The preset's values for the keys that were not given."""
        if name not in PRESETS:
            raise InputError(f"no preset is named {name!r}; choose from {', '.join(PRESETS)}", place="--preset")
        tables = {"model": self.model, "training": self.training}
        given = {key: table.model_dump(exclude_unset=True) for key, table in tables.items()}
        if "minutes" in given["training"]:
            given["training"].setdefault("passes", None)
        return self.overridden(**{key: PRESETS[name].get(key, {}) | values for key, values in given.items()})


PRESETS: dict[str, dict[str, dict[str, object]]] = {
    "compact": {},
    "polar": {
        "model": {"network": "polar", "decide_s": 0.3},
        "training": {"passes": 6, "batch": 128, "learning_rate": 3e-3},
    },
    "paper": {
        "model": {
            "action": "velocity",
            "pixels": 224,
            "views_m": (24.0,),
            "steps": 64,
            "stride": 1,
            "channels": (32, 64, 104),
            "width": 512,
            "hidden": 1632,
            "heads": 8,
            "reasoner_layers": 4,
            "decoder_layers": 2,
        },
        "training": {"batch": 32, "learning_rate": 2e-4},
    },
}
