"""Weights and segments mean something only under the `Encoding` of the run that made them."""

import contextlib
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rlhp.core.errors import UsageError
from rlhp.core.spaces import Encoding, UnsupportedSpaceError
from rlhp.core.spec import EnvSpec
from rlhp.envs import scores
from rlhp.envs.metrics import recording
from rlhp.envs.naming import names_within
from rlhp.storage.run_folder import RunFolder


def as_recorded(spec: EnvSpec, folder: RunFolder) -> EnvSpec:
    """As a stored run saw it: in its encoding, with the same entries of `info`, and the same parts hidden."""
    record = folder.record()
    spec = _encoded(spec, Encoding(**record["encoding"]))
    check_spaces(record["spaces"], spec, folder.path)
    return scores.as_recorded(recording(replace(spec, info_keys=()), record.get("info_keys", ())), record)


def check_spaces(theirs: Mapping[str, Any], spec: EnvSpec, what: object) -> None:
    ours = spec.spaces()
    if differences := [
        f"{name} {theirs.get(name)}, not {ours[name]}" for name in ours if theirs.get(name) != ours[name]
    ]:
        mend = "Name its environment, with any flags that wrapped it."
        raise UsageError(f"{what} does not fit {spec.id}: it has {'; '.join(differences)}. {mend}")


def fitted_to(spec: EnvSpec, spaces: Mapping[str, Any]) -> EnvSpec:
    """For a run that builds on another's work: the fullest encoding that gives these spaces, if any does."""
    encodings = itertools.product(*((own, False) for own in spec.observations.encoding))
    specs = (_encoded(spec, Encoding(*each)) for each in encodings)
    return next((one for one in specs if all(spaces.get(k) == v for k, v in one.spaces().items())), spec)


def _encoded(spec: EnvSpec, encoding: Encoding) -> EnvSpec:
    with contextlib.suppress(UnsupportedSpaceError):  # it observes only text, and so is another environment
        layout = spec.observations.encoded_as(encoding)
        return replace(spec, observations=layout, names=names_within(spec, layout))
    return spec
