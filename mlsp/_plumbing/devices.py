"""Where networks run. It belongs to a machine, so it is in no recipe and no model."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator

from mlsp._plumbing.errors import MlspError

log = logging.getLogger("mlsp")

# A variable, so that threads and worker processes see it, and a cluster's machines have their own.
_VARIABLE = "MLSP_DEVICE"
_times_taken = 0


@contextlib.contextmanager
def use_device(device: str | None) -> Iterator[None]:
    """Run networks on this device inside a ``with`` block.

    It serves the ``cnn`` model and ONNX networks. All else runs on the processor.

    Parameters
    ----------
    device : str or None
        ``"cpu"``, ``"cuda"``, or one GPU of several, such as ``"cuda:1"``. With None, it is the
        variable ``MLSP_DEVICE``, or else the processor.

    Returns
    -------
    context manager
        It holds for the whole process, until the block ends.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> with mlsp.use_device("cpu"):
    ...     mlsp.train(data, features="texture", folds=2).sample_rate
    16000
    """
    before, times = os.environ.get(_VARIABLE), _times_taken
    if device:
        _gpu_number(device)
        os.environ[_VARIABLE] = device
    try:
        yield
        if device and chosen_gpu() is not None and times == _times_taken:
            log.warning("Nothing ran on %s. Only the cnn model and ONNX networks can.", device)
    finally:
        os.environ.pop(_VARIABLE, None)
        os.environ.update({_VARIABLE: before} if before else {})


def chosen_gpu() -> int | None:
    """Its number, or None for the processor."""
    return _gpu_number(os.environ.get(_VARIABLE) or "cpu")


def take_gpu() -> int | None:
    """``chosen_gpu``, for a caller that will run there."""
    global _times_taken
    _times_taken += 1
    return chosen_gpu()


def _gpu_number(device: str) -> int | None:
    if not (found := re.fullmatch(r"cpu|(cuda)(?::(\d+))?", device.strip().lower())):
        raise MlspError(f"There is no device {device!r}. Choose cpu, cuda, or such as cuda:1.")
    return int(found[2] or 0) if found[1] else None
