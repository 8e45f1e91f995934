"""The one place that imports TensorFlow: with oneDNN on, and without its chatter."""

import contextlib
import os
from collections.abc import Iterator

from rlhp.runtime.loading import lean_import
from rlhp.runtime.machine import muted_stderr, variable_set

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on some processors; twice as fast
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # two processes share one GPU

# Keras reads its variable at import, and the user's own processes must not inherit ours.
# It would also load optional packages, for audio, plots and notebooks, which take over a second.
_UNUSED = "scipy.signal", "matplotlib", "matplotlib.pyplot", "IPython"
with variable_set("KERAS_BACKEND", "tensorflow"), muted_stderr(), lean_import(*_UNUSED):
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices()  # looking for CUDA complains too
    tf.get_logger().setLevel("ERROR")

__all__ = ["keras", "standard_keras", "tf", "use_gpu", "use_threads"]


def use_threads(count: int) -> None:
    """Takes effect only before a process's first computation; later calls are ignored."""
    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(count)
        tf.config.threading.set_inter_op_parallelism_threads(1)


def use_gpu(wanted: bool) -> bool:
    """Returns whether one is in use. As with threads, only a call before the first computation counts."""
    with contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[: int(wanted)], "GPU")
    return bool(tf.config.get_visible_devices("GPU"))


@contextlib.contextmanager
def standard_keras() -> Iterator[None]:
    """Layers made inside take Keras's own defaults, whatever the user's keras.json or program has chosen."""
    config = keras.config
    layout, floats, policy = config.image_data_format(), config.floatx(), config.dtype_policy()
    config.set_image_data_format("channels_last")
    config.set_floatx("float32")
    config.set_dtype_policy("float32")
    try:
        yield
    finally:
        config.set_image_data_format(layout)
        config.set_floatx(floats)
        config.set_dtype_policy(policy)
