"""Which back end trains, and on what. Both are found without loading one, which takes seconds."""

from importlib.util import find_spec

from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.networks import backends
from rlhp.runtime import machine


def choose_gpu(settings: Settings) -> str | None:
    """Small networks are quicker on the processor, and lockstep must repeat exactly."""
    gains = settings.policy_kind.convolutional or settings.reward_kind.convolutional
    if settings.run.device == "cpu" or (settings.run.device == "auto" and (settings.run.lockstep or not gains)):
        return None
    if settings.run.device == "auto" and not (find_spec("nvidia") or find_spec("jax_plugins")):  # CUDA's libraries
        return None
    gpu = machine.gpu()
    if settings.run.device == "gpu" and gpu is None:
        raise UsageError("--device gpu needs an NVIDIA GPU, and nvidia-smi shows none. Leave it out to use the CPU.")
    return gpu


def choose_backend(settings: Settings, gpu: str | None) -> str:
    if (name := settings.run.backend) == "auto":
        return "jax" if gpu and find_spec("jax") and find_spec("jax_plugins") else backends.usual()
    if not find_spec(name):
        install = "rlhp's jax extra" if name == "jax" else "it"
        raise UsageError(f"--backend {name} is not installed. Install {install}, or give --backend auto.")
    return name
