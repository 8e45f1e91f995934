"""A kind is one choice of learner, reward network, way to choose queries or teacher, with the settings that it owns.

The built-in kinds name their code by text, so that flags can be checked before any of it is loaded. A plug-in is a
kind that the user names as `module:name`; `runs/setup/plugins.py` loads it.
"""

import pickle
import pkgutil
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from pydantic import PrivateAttr, ValidationInfo, field_validator

from rlhp.config.section import Section
from rlhp.core.imports import sendable


@dataclass(frozen=True)
class Kind:
    """code: a class or a function, or its `module:name`. Settings: all that it is given, its own settings among them.

    defaults: values that suit it, for any other settings. tuned_as: the built-in kind that a plug-in derives from.
    vectors, pictures: the observations that it can read. discrete: it can take such actions.
    convolutional: it gains from threads and a GPU. onednn: its ops are large enough to repay oneDNN's set-up.
    whole_queries: a teacher is given all of a query's segments, and not two at a time.
    """

    code: Any
    Settings: type[Section] = Section
    defaults: Mapping[str, Any] = field(default_factory=dict)
    tuned_as: str | None = None
    vectors: bool = True
    pictures: bool = True
    discrete: bool = True
    convolutional: bool = False
    onednn: bool = True
    whole_queries: bool = False

    def load(self) -> Any:
        return pkgutil.resolve_name(self.code) if isinstance(self.code, str) else self.code

    def reads(self, has_pictures: bool) -> bool:
        return self.pictures if has_pictures else self.vectors


Plugins = Mapping[str, Kind]  # those that are loaded, by flag


def is_code_name(name: Any) -> bool:
    return isinstance(name, str) and re.fullmatch(r"[\w.]+:[\w.]+", name) is not None


class KindSettings(Section):
    """A section in which the setting `flag` chooses one of `kinds`. Each kind's `Settings` is a subclass."""

    flag: ClassVar[str]
    kinds: ClassVar[dict[str, Kind]]
    code_name: ClassVar[str] = "module:name"
    _plugin: Kind | None = PrivateAttr(None)

    @classmethod
    def choices(cls) -> str:
        return f"{', '.join(cls.kinds)}, or {cls.code_name}"

    @field_validator("*")
    @classmethod
    def _name_a_kind(cls, value: Any, info: ValidationInfo) -> Any:
        is_flag = cls.flag == (cls.model_fields[str(info.field_name)].alias or info.field_name)
        if is_flag and value is not None and value not in cls.kinds and not is_code_name(value):
            raise ValueError(f"it should be {cls.choices()}")
        return value

    @classmethod
    def from_flat(cls, values: Mapping[str, Any], plugins: Plugins | None = None) -> Self:
        """An instance of the chosen kind's subclass. A plug-in that is not among `plugins` has no own settings yet."""
        name = str(values.get(cls.flag, cls.fields()[cls.flag].default))
        plugin = None if name in cls.kinds else (plugins or {}).get(cls.flag)
        kind = plugin or cls.kinds.get(name)
        section: Self = _made(kind.Settings if kind else cls, values, plugin)
        return section

    @property
    def plugin(self) -> Kind | None:
        return self._plugin

    def chosen_name(self) -> str:
        attribute = next(name for name, info in type(self).model_fields.items() if (info.alias or name) == self.flag)
        return str(getattr(self, attribute))

    def chosen_kind(self) -> Kind:
        """Of a plug-in that is not loaded, nothing is known but its name."""
        return self._plugin or self.kinds.get(self.chosen_name()) or Kind(None, type(self))

    def code(self) -> Any:
        """The class or function that these settings are for."""
        if (code := self.chosen_kind().load()) is None:
            raise LookupError(f"--{self.flag} {self.chosen_name()} has not been loaded")
        return code

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A plug-in may live in `__main__`, where another process cannot look it up."""
        if self._plugin is None:
            return super().__reduce_ex__(protocol)
        return _received, (sendable(self._plugin, f"--{self.flag} {self.chosen_name()}"), self.flat())


def _made(section: type[Section], values: Mapping[str, Any], plugin: Kind | None) -> Any:
    made: Any = section.model_validate(section.picked(values))
    made._plugin = plugin
    return made


def _received(sent: bytes, values: Mapping[str, Any]) -> Any:
    plugin = pickle.loads(sent)
    return _made(plugin.Settings, values, plugin)


ENCODERS = {
    "mlp": Kind("rlhp.networks.encoders:MLP"),
    "contrast_cnn": Kind("rlhp.networks.encoders:CONTRAST_CNN", vectors=False, convolutional=True),
    "keypoints": Kind("rlhp.networks.encoders:KEYPOINTS", vectors=False),
    "pyramid": Kind("rlhp.networks.encoders:PYRAMID", vectors=False, onednn=False),
    "small_cnn": Kind("rlhp.networks.encoders:SMALL_CNN", vectors=False, convolutional=True),
    "nature_cnn": Kind("rlhp.networks.encoders:NATURE_CNN", vectors=False, convolutional=True),
    "paper_cnn": Kind("rlhp.networks.encoders:PAPER_CNN", vectors=False, convolutional=True),
}
