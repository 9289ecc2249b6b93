"""The base of every settings object."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from tagrover.errors import InputError


class Settings(BaseModel):
    """Frozen and validated; an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        is_choice = isinstance(value, str) and get_origin(kind) is Literal and value.lower() in get_args(kind)
        return value.lower() if is_choice else value

    @classmethod
    def parse(cls, values: Mapping[str, Any], file: str | PathLike[str] | None = None) -> Self:
        """Validate what a user gave, naming the first wrong key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
            cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
            raise InputError(cause, file, key or None) from None

    def overridden(self, **values: Any) -> Self:
        """A copy with those of `values` that are not None."""
        return self.parse(dict(self) | {key: value for key, value in values.items() if value is not None})
