"""Running an ONNX or TFLite file as it is, on one window and one thread."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mlsp._plumbing.devices import take_gpu
from mlsp._plumbing.errors import MlspError, import_extra, suggestion
from mlsp.networks.description import Description

# From windows to each one's tensors.
Run = Callable[[Sequence[np.ndarray]], Iterable[list[np.ndarray]]]
_CUDA = "CUDAExecutionProvider"


class Graph:
    """A file's tensors. ``samples`` is None if it takes windows of any length."""

    path: Path
    samples: int | None
    tensors: dict[int, str]
    outputs: dict[str, int]

    def position(self, tensor: int | str) -> int:
        """The number of a tensor that a description names."""
        by_name = {name: number for number, name in reversed(self.tensors.items())} | self.outputs
        if isinstance(tensor, str) and tensor not in by_name:
            raise MlspError(f"{self.path} has no tensor {tensor!r}. {suggestion(tensor, by_name)}")
        if isinstance(tensor, int) and tensor not in self.tensors:
            raise MlspError(f"{self.path} has no tensor {tensor}; the last is {max(self.tensors)}.")
        return by_name[tensor] if isinstance(tensor, str) else tensor

    def likely_embedding(self) -> int:
        """The output that is named like one, or else where the format usually has it."""
        named = (at for at in self.outputs.values() if "embed" in self.tensors[at].lower())
        return next(named, self._usual_embedding())

    def likely_scores(self) -> int:
        """The first output that is not named like an embedding."""
        embeddings = [at for name, at in self.outputs.items() if "embed" in name.lower()]
        return min(self.outputs.values(), key=embeddings.__contains__)

    def runner(self, wanted: list[int], samples: int, description: Description) -> Run:
        """A function from windows to those tensors, for one thread at a time."""
        raise NotImplementedError

    def _usual_embedding(self) -> int:
        raise NotImplementedError


def open_graph(path: Path) -> Graph:
    try:
        return _Onnx(path) if path.suffix.lower() == ".onnx" else _Tflite(path)
    except MlspError:
        raise
    except Exception as error:  # Each runtime has exceptions of its own.
        raise MlspError(f"{path}: cannot be loaded as an audio network ({error}).") from error


class _Onnx(Graph):
    def __init__(self, path: Path) -> None:
        # Its official builds report their use to Microsoft, unless this is set before the import.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = import_extra("onnxruntime", "embedding")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.path = path
        providers: list[Any] = ["CPUExecutionProvider"]
        if (gpu := take_gpu()) is not None:
            if _CUDA not in runtime.get_available_providers():
                raise MlspError("For cuda, install onnxruntime-gpu in place of onnxruntime.")
            providers.insert(0, (_CUDA, {"device_id": gpu, "use_tf32": 0}))
        self.session = runtime.InferenceSession(path, options, providers=providers)
        if gpu is not None and _CUDA not in self.session.get_providers():  # It only warns.
            raise MlspError(f"{path}: onnxruntime could not start on cuda:{gpu}.")
        self.tensors = dict(enumerate(output.name for output in self.session.get_outputs()))
        self.outputs = {name: number for number, name in self.tensors.items()}
        self.given = _only_input(path, self.session.get_inputs())
        self.samples = self.given.shape[-1] if isinstance(self.given.shape[-1], int) else None

    def runner(self, wanted: list[int], samples: int, description: Description) -> Run:
        names, shape = [self.tensors[at] for at in wanted], _one_window(self.given.shape, samples)
        dtype = np.float16 if self.given.type == "tensor(float16)" else np.float32

        def run(window: np.ndarray) -> list[np.ndarray]:
            feed = {self.given.name: window.astype(dtype, copy=False).reshape(shape)}
            return list(self.session.run(names, feed))

        return functools.partial(map, run)

    def _usual_embedding(self) -> int:
        return 0


class _Tflite(Graph):
    def __init__(self, path: Path) -> None:
        self.path, content = path, path.read_bytes()
        if content[4:8] != b"TFL3":
            raise MlspError(f"{path}: this is not a TFLite file.")
        model = tflite_schema().Model.GetRootAsModel(content)
        graph = model.Subgraphs(0)
        self.tensors = {
            at: (graph.Tensors(at).Name() or b"").decode() for at in range(graph.TensorsLength())
        }
        self.outputs = {self.tensors[at]: at for at in graph.OutputsAsNumpy().tolist()}
        for signature in map(model.SignatureDefs, range(model.SignatureDefsLength())):
            if signature.SubgraphIndex() == 0:
                named = map(signature.Outputs, range(signature.OutputsLength()))
                self.outputs |= {each.Name().decode(): each.TensorIndex() for each in named}
        given = graph.Tensors(_only_input(path, graph.InputsAsNumpy().tolist()))
        # Only the signature tells a length that may vary from a length of 1.
        shape = (
            given.ShapeAsNumpy() if given.ShapeSignatureIsNone() else given.ShapeSignatureAsNumpy()
        )
        self.shape = shape.tolist()
        self.samples = self.shape[-1] if self.shape[-1] > 0 else None
        self._contents: dict[tuple[int, ...], bytes] = {}

    def runner(self, wanted: list[int], samples: int, description: Description) -> Run:
        shape = _one_window(self.shape, samples)
        content = self._content(tuple(wanted))
        run = tflite_runner(content, shape, wanted, xnnpack=description.xnnpack)
        return functools.partial(map, run)

    def _content(self, wanted: tuple[int, ...]) -> bytes:
        """Only outputs can be read, unless all tensors are preserved, which is slow."""
        if wanted not in self._contents:
            content = self.path.read_bytes()
            if not set(wanted) <= set(self.outputs.values()):
                model = tflite_schema().ModelT.InitFromPackedBuf(content, 0)
                graph = model.subgraphs[0]
                graph.outputs = list(dict.fromkeys([*graph.outputs.tolist(), *wanted]))
                content = packed(model)
            self._contents[wanted] = content
        return self._contents[wanted]

    def _usual_embedding(self) -> int:
        return next(iter(self.outputs.values())) - 1


def tflite_schema() -> Any:
    return import_extra("ai_edge_litert.schema_py_generated", "embedding")


def packed(model: Any) -> bytes:
    """The file of a TFLite model that was changed in memory."""
    size = sum(len(buffer.data) for buffer in model.buffers if buffer.data is not None)
    builder = import_extra("flatbuffers", "embedding").Builder(size + 2**20)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def tflite_runner(
    content: bytes, shape: list[int], wanted: list[int], *, xnnpack: bool = True
) -> Callable[[np.ndarray], list[np.ndarray]]:
    """A function from an input of this shape to some of the outputs."""
    litert = import_extra("ai_edge_litert.interpreter", "embedding")
    kinds = litert.OpResolverType
    interpreter = litert.Interpreter(
        model_content=content,
        num_threads=1,
        experimental_op_resolver_type=kinds.AUTO
        if xnnpack
        else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    given = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(given, shape)
    interpreter.allocate_tensors()

    def run(values: np.ndarray) -> list[np.ndarray]:
        interpreter.set_tensor(given, values.reshape(shape))
        interpreter.invoke()
        return [interpreter.get_tensor(at) for at in wanted]

    return run


def _only_input[Input](path: Path, inputs: list[Input]) -> Input:
    if len(inputs) != 1:
        raise MlspError(f"{path} has {len(inputs)} inputs. A network must take samples alone.")
    return inputs[0]


def _one_window(shape: list[Any], samples: int) -> list[int]:
    return [1] * (len(shape) - 1) + [samples]
