"""What all sections of the settings share: how a setting is declared, and how its text is read."""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic.fields import FieldInfo

if TYPE_CHECKING:
    from rlhp.config.kinds import Plugins
    from rlhp.core.spec import EnvSpec

Paths = tuple[Path, ...]
Names = tuple[str, ...]
Sizes = tuple[Annotated[int, Field(ge=1, le=8192)], ...]


class Group(StrEnum):
    """Settings that take effect under the same conditions. The values are headings."""

    RUN = "The run"
    ACTING = "Acting"
    POLICY = "Policy training"
    PPO = "PPO"
    SAC = "SAC"
    LOADING = "Earlier labels"
    LABELS = "Labels"
    SCHEDULE = "Label schedule"
    PERSON = "Labelling by a person"
    MODEL = "A language model"
    WINDOW = "Windows"
    WEB = "The web page"
    REWARD = "The reward ensemble"


def is_list(annotation: Any) -> bool:
    """Whether a setting takes several values."""
    return any(get_origin(kind) is tuple for kind in (annotation, *get_args(annotation)))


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

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """By flat name, with those of nested sections."""
        fields: dict[str, FieldInfo] = {}
        for name, field in cls.model_fields.items():
            fields |= field.default.fields() if isinstance(field.default, Section) else {field.alias or name: field}
        return fields

    @classmethod
    def picked(cls, values: Mapping[str, Any], plugins: "Plugins | None" = None) -> dict[str, Any]:
        """Its own among `values`, which go by flat name, and its nested sections."""
        own: dict[str, Any] = {}
        for name, field in cls.model_fields.items():
            if isinstance(field.default, Section):
                own[name] = field.default.from_flat(values, plugins)
            elif (flat := field.alias or name) in values:
                own[flat] = values[flat]
        return own

    @classmethod
    def from_flat(cls, values: Mapping[str, Any], plugins: "Plugins | None" = None) -> Self:
        return cls.model_validate(cls.picked(values, plugins))

    def sections(self) -> Iterator["Section"]:
        """Itself, and all that are nested in it."""
        yield self
        for _, value in self:
            yield from value.sections() if isinstance(value, Section) else ()

    def flat(self) -> dict[str, Any]:
        """By flat name, with those of nested sections, as JSON holds them."""
        values: dict[str, Any] = {}
        for section in self.sections():
            nested = {name for name, value in section if isinstance(value, Section)}
            values |= section.model_dump(mode="json", by_alias=True, exclude=nested)
        return values

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        """Why a setting of this section has no effect here, by flat name. False where it has one."""
        return {}

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_people_write(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError("true and false are for switches only")
        if value is not None and is_list(kind):
            values = value if isinstance(value, list | tuple) else [value]
            return tuple(map(_path, values) if kind == Paths | None else values) or None
        if not isinstance(value, str):
            return value
        if kind in (int, int | None) and re.fullmatch(r"\d+\.?\d*[eE]\+?\d+", value):
            return float(value)
        return _path(value) if kind == Path | None else value
