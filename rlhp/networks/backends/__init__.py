"""Back ends: the array libraries that networks and losses run on.

A network is a pure function of its weights and inputs, written on an array namespace, `xp`. A back end is one module
that serves as that namespace. `numpy.py` lists the operations and says what each means. A back end that trains also
has `gradients`, `adam_step`, `loop` and `known`, as `tensorflow.py` and `jax.py` do.

Arrays also have Python's operators, slices and `shape`. Constants may be Python numbers or float32 NumPy arrays.
"""

from collections.abc import Mapping, MutableMapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from rlhp.networks.backends import numpy

Backend = Any  # one of this package's modules
Array = Any  # of any back end
Weights = Mapping[str, Array]  # under the names that checkpoints know them by
Variables = MutableMapping[str, Array]  # weights that can be set, also inside a compiled function

NUMPY: Backend = numpy

_chosen: str | None = None


def usual() -> str:
    """The name of the one that trains on a processor."""
    return "jax" if find_spec("jax") and not find_spec("tensorflow") else "tensorflow"


def choose(name: str | None) -> None:
    """For all that this process makes from now on. None is the usual one."""
    global _chosen
    _chosen = name


def for_training() -> Backend:
    """It takes seconds to load, so nothing imports it until it is needed."""
    return import_module(f"rlhp.networks.backends.{_chosen or usual()}")


def read(weights: Weights) -> dict[str, np.ndarray]:
    """Copies in NumPy, which later training leaves alone."""
    return {name: np.array(array) for name, array in weights.items()}


def assign(variables: Variables, arrays: Weights) -> None:
    """Sets every variable. `arrays` may hold more."""
    for name in variables:
        variables[name] = arrays[name]
