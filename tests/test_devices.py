import os
from concurrent.futures import Future

import pytest

import mlsp
from mlsp._plumbing import in_flight
from mlsp._plumbing.devices import chosen_gpu
from mlsp.networks.runtimes import open_graph


def test_a_device_holds_only_inside_its_block(caplog):
    with mlsp.use_device("CUDA:1"):
        assert chosen_gpu() == 1
    assert chosen_gpu() is None and "MLSP_DEVICE" not in os.environ
    assert "Nothing ran on CUDA:1" in caplog.text
    with pytest.raises(mlsp.MlspError, match="no device 'gpu'"), mlsp.use_device("gpu"):
        pass


def test_the_net_takes_no_gpu_unasked_and_names_one_that_is_missing(monkeypatch):
    torch = pytest.importorskip("torch")
    from mlsp.models._cnn_torch import _device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with _device() as device:
        assert device.type == "cpu"
    with pytest.raises(mlsp.MlspError, match="no device cuda:99"), mlsp.use_device("cuda:99"):
        _device().__enter__()


def test_onnx_says_what_a_gpu_needs(request):
    pytest.importorskip("onnxruntime")
    with pytest.raises(mlsp.MlspError, match="onnxruntime"), mlsp.use_device("cuda:99"):
        open_graph(request.path.parent / "fixtures/v1/network.onnx")


def test_tasks_in_flight_follow_workers_that_join_while_none_has_finished(monkeypatch):
    monkeypatch.setattr(in_flight, "_SECONDS_BETWEEN_LOOKS", 0)
    futures, limits, seen = [], iter([2, 2, 7, 3]), []

    class Stalled:
        def submit(self, function, task):
            futures.append(Future())
            return futures[-1]

    def most():
        seen.append(len(futures))
        if (limit := next(limits, None)) is None:
            futures[0].set_result("first")
        return limit or 3

    task, future = next(in_flight.completed(Stalled(), str, iter(range(100)), most, {}))
    assert (task, future.result(), seen) == (0, "first", [0, 2, 2, 7, 7])
