"""What all sections of the settings share: how a setting is declared, and how its text is read."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from rlhp.config.modes import Group

Paths = tuple[Path, ...]
Names = tuple[str, ...]
Sizes = tuple[Annotated[int, Field(ge=1, le=8192)], ...]
# Settings that take several values.
LISTS = (Paths | None, Names | None, Sizes | None)


def setting(default: Any, text: str, flat: str | None = None, **bounds: Any) -> Any:
    """`flat` is its name as a flag and in a file, where that is not the attribute's own."""
    return Field(default, description=text, alias=flat, **bounds)


def _path(value: Any) -> Path:
    if not isinstance(value, str | Path) or value == "":
        raise ValueError("it should be a path")
    return Path(value).expanduser().absolute()


def id_or_path(value: str | None) -> str | None:
    """A path is made absolute, so that a run's config.toml works from any folder."""
    return str(_path(value)) if value and _path(value).exists() else value


DataSet = Annotated[str | None, AfterValidator(id_or_path)]


class Section(BaseModel):
    """The settings of one owner. The defaults lie under the environment's preset."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    group: ClassVar[Group]

    def flat(self) -> dict[str, Any]:
        """By flat name, with those of nested sections, as JSON holds them."""
        values: dict[str, Any] = {}
        dumped = self.model_dump(mode="json")
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            values |= value.flat() if isinstance(value, Section) else {field.alias or name: dumped[name]}
        return values

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_people_write(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError("true and false are for switches only")
        if kind in LISTS and value is not None:
            values = value if isinstance(value, list | tuple) else [value]
            return tuple(map(_path, values) if kind == Paths | None else values) or None
        if not isinstance(value, str):
            return value
        if kind in (int, int | None) and re.fullmatch(r"\d+\.?\d*[eE]\+?\d+", value):
            return float(value)
        return _path(value) if kind == Path | None else value
