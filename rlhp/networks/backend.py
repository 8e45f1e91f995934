"""The one place that imports TensorFlow: with oneDNN on, and without its chatter."""

import contextlib
from collections.abc import Iterator

from rlhp.runtime.machine import muted_stderr, variable_set

with variable_set("KERAS_BACKEND", "tensorflow"):
    from rlhp.networks.backends.tensorflow import tf, use_gpu, use_threads

    with muted_stderr():
        import keras

__all__ = ["keras", "standard_keras", "tf", "use_gpu", "use_threads"]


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
