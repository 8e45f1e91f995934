"""Runs ONNX models in a process that cannot import TensorFlow or rlhp.

As a script: for each NAME.onnx in a folder, it feeds all, one and none of NAME.npz's rows, and writes NAME.out.npz.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np


def add(folder, name, model, feed):
    """model: the file's bytes. feed: an array for each input."""
    (folder / f"{name}.onnx").write_bytes(model)
    np.savez(folder / f"{name}.npz", **feed)


def run_all(folder):
    """By name: `whole`, `first` and `none`, the outputs side by side; `inputs`, the names that must be fed; `outputs`.

    Or else `error`.
    """
    subprocess.run([sys.executable, "-I", __file__, folder], check=True)
    return {path.stem: dict(np.load(path.with_suffix(".out.npz"))) for path in folder.glob("*.onnx")}


def _run(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, feed = onnxruntime.InferenceSession(path, options), dict(np.load(path.with_suffix(".npz")))
    results = {"inputs": [each.name for each in session.get_inputs()]}
    results["outputs"] = [each.name for each in session.get_outputs()]
    for size, end in (("whole", None), ("first", 1), ("none", 0)):
        outputs = session.run(None, {name: rows[:end] for name, rows in feed.items()})
        results[size] = outputs[0] if len(outputs) == 1 else np.column_stack(outputs)
    return results


if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(["tensorflow", "keras", "tf2onnx", "rlhp"]))
    for path in Path(sys.argv[1]).glob("*.onnx"):
        try:
            results = _run(path)
        except Exception as error:
            results = {"error": str(error)}
        np.savez(path.with_suffix(".out.npz"), **results)
