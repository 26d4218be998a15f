"""Running a pretrained ONNX or TFLite network on one window of audio."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp._plumbing.errors import MlspError, import_extra, suggestion


class Network(NamedTuple):
    """``run`` takes ``samples`` values. None means that the network does not fix their number."""

    samples: int | None
    run: Callable[[np.ndarray], np.ndarray]


def open_network(path: Path, tensor: str | None) -> Network:
    """Load a network on one thread. ``tensor`` names the embedding, if the usual rule misses it."""
    opener = {".onnx": _open_onnx, ".tflite": _open_tflite}.get(path.suffix.lower())
    if opener is None:
        raise MlspError(f"{path}: the weights must be an .onnx or a .tflite file.")
    try:
        return opener(path, tensor)
    except MlspError:
        raise
    except Exception as error:  # Each runtime has exceptions of its own.
        raise MlspError(f"{path}: cannot be loaded as an audio network ({error}).") from error


def _choose(names: list[str], outputs: list[int], tensor: str | None, fallback: int) -> int:
    if tensor is None:
        return next((at for at in outputs if "embed" in names[at].lower()), fallback)
    if tensor not in names:
        raise MlspError(f"The network has no tensor {tensor!r}. {suggestion(tensor, names)}")
    return names.index(tensor)


def _open_onnx(path: Path, tensor: str | None) -> Network:
    # Its official builds report on their use to Microsoft, unless this is set before the import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = import_extra("onnxruntime", "embedding")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    name = names[_choose(names, list(range(len(names))), tensor, 0)]
    (given,) = session.get_inputs()
    shape = [1] * (len(given.shape) - 1) + [-1]
    return Network(
        given.shape[-1] if isinstance(given.shape[-1], int) else None,
        lambda window: np.asarray(session.run([name], {given.name: window.reshape(shape)})[0]),
    )


def _open_tflite(path: Path, tensor: str | None) -> Network:
    schema = import_extra("ai_edge_litert.schema_py_generated", "embedding")
    content = bytearray(path.read_bytes())
    graph = schema.Model.GetRootAsModel(content).Subgraphs(0)
    names = [graph.Tensors(at).Name().decode() for at in range(graph.TensorsLength())]
    outputs = graph.OutputsAsNumpy()
    chosen = _choose(names, outputs.tolist(), tensor, outputs[0] - 1)
    # Making the embedding an output keeps it readable without turning off LiteRT's fast path.
    if chosen not in outputs:
        outputs[0] = chosen
    interpreter = import_extra("ai_edge_litert.interpreter", "embedding").Interpreter(
        model_content=bytes(content), num_threads=1
    )
    interpreter.allocate_tensors()
    (given,) = interpreter.get_input_details()

    def run(window: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(given["index"], window.reshape(given["shape"]))
        interpreter.invoke()
        return np.asarray(interpreter.get_tensor(int(chosen)))

    return Network(int(given["shape"][-1]), run)
