"""The kinds of value that settings take."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def listed(value: object) -> object:
    """Let one value stand for a list of it."""
    return [value] if isinstance(value, str | int) else value


Action = Literal["off", "flag", "remove"]
Count = Annotated[int, Field(ge=1, le=2**31, strict=True)]
Share = Annotated[float, Field(ge=0.05, le=1, strict=True)]
Part = Annotated[float, Field(ge=0, lt=1, strict=True)]
Weight = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class SettingsTable(BaseModel):
    """A table of settings: frozen, and intolerant of unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)
