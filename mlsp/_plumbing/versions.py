"""The versions of the libraries that shape a result."""

import contextlib
import functools
import platform
from importlib.metadata import PackageNotFoundError, version

_LIBRARIES = (
    "mlsp",
    "numpy",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "numba",
    "opencv-python-headless",
    "librosa",
    "soundfile",
    "av",
    "soxr",
    "torch",
    "onnxruntime",
    "ai-edge-litert",
)


@functools.cache
def library_versions() -> dict[str, str]:
    """Python's, and those of the libraries that are installed."""
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with contextlib.suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
