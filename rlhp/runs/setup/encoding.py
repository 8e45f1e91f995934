"""Weights and segments mean something only under the `Encoding` of the run that made them."""

import contextlib
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rlhp.core.spaces import Encoding, UnsupportedSpaceError
from rlhp.core.spec import EnvSpec


def as_recorded(spec: EnvSpec, record: Mapping[str, Any]) -> EnvSpec:
    """For a stored run, from its `run.json`."""
    return _encoded(spec, Encoding(**record["encoding"]))


def fitted_to(spec: EnvSpec, spaces: Mapping[str, Any]) -> EnvSpec:
    """For a run that builds on another's work: the fullest encoding that gives these spaces, if any does."""
    encodings = itertools.product(*((own, False) for own in spec.observations.encoding))
    specs = (_encoded(spec, Encoding(*each)) for each in encodings)
    return next((one for one in specs if all(spaces.get(k) == v for k, v in one.spaces().items())), spec)


def _encoded(spec: EnvSpec, encoding: Encoding) -> EnvSpec:
    with contextlib.suppress(UnsupportedSpaceError):  # it observes only text, and so is another environment
        return replace(spec, observations=spec.observations.encoded_as(encoding))
    return spec
