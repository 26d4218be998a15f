"""Saving fitted components as JSON and plain arrays, never pickle.

A saved file is a zip archive: ``manifest.json`` and one ``.npy`` file for each array. From format
version 2, the manifest has a checksum of all that was learned, so that no edit to it goes unseen.
"""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from mlsp._plumbing import limits
from mlsp._plumbing.component import FAMILIES, Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike

FORMAT_VERSION = 5
# For each older version, the step that turns its data into that of the next.
Migrations = Mapping[int, Callable[[Any], Any]]


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """The value as JSON data. Its arrays are appended to ``arrays`` and referred to by position."""
    if isinstance(value, Component):
        if cause := value.why_unsaveable():
            raise MlspError(cause)
        learned = {k: v for k, v in vars(value).items() if k.endswith("_") and k[0] != "_"}
        return {"family": value.family, "spec": value.spec(), "state": encode(learned, arrays)}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [encode(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise MlspError(
        f"Cannot save a {type(value).__name__}. What is learned must be numeric arrays, "
        "numbers and text, or lists and dictionaries (with text keys) of those."
    )


def decode(data: Any, arrays: Callable[[int], np.ndarray]) -> Any:
    """Undo ``encode``. Components are found by registered name; nothing is imported."""
    if isinstance(data, list):
        return [decode(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return arrays(data["array"])
    if "dict" in data:
        return {key: decode(item, arrays) for key, item in data["dict"].items()}
    component = FAMILIES[data["family"]].build(data["spec"])
    for key, item in decode(data["state"], arrays).items():
        if key.startswith("_") or not key.endswith("_"):
            raise ValueError(f"{key!r} is not learned state")
        setattr(component, key, item)
    return component


def migrated(data: Any, version: int, steps: Migrations) -> Any:
    """Data of an older format version, brought up to the current one."""
    for older in range(version, FORMAT_VERSION):
        data = steps[older](data) if older in steps else data
    return data


def encoded_components(data: Any) -> Iterator[dict[str, Any]]:
    """Every component in what ``encode`` gave, for a migration to change in place."""
    if isinstance(data, dict) and "family" in data:
        yield data
        data = data["state"]
    if isinstance(data, dict):
        data = list(data.get("dict", {}).values())
    if isinstance(data, list):
        for item in data:
            yield from encoded_components(item)


def dumps(kind: str, header: dict[str, Any], content: Any) -> bytes:
    """A saved file's bytes. ``header`` is JSON data that can be read before ``content``."""
    arrays: list[np.ndarray] = []
    manifest = {"format": f"mlsp {kind}", "format_version": FORMAT_VERSION, **header}
    manifest["content"] = encode(content, arrays)
    _check_size(f"The {kind}", sum(array.nbytes for array in arrays))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # ZipInfo has a fixed date, so that equal models are equal files.
        for index, array in enumerate(arrays):
            member = zipfile.ZipInfo(f"{index}.npy")
            # Dense floats barely shrink, and inflating them would slow every scan's start.
            if array.nbytes < 2**18 or array.dtype.kind != "f":
                member.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(member, "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
        manifest["checksum"] = _checksum(manifest["content"], archive)
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest))
    return buffer.getvalue()


def _checksum(content: Any, archive: zipfile.ZipFile) -> int:
    """From the archive's own checksums, which it verifies as each array is read."""
    arrays = {
        m.filename: m.CRC for m in archive.infolist() if re.fullmatch(r"\d+\.npy", m.filename)
    }
    return zlib.crc32(json.dumps([content, arrays], sort_keys=True).encode())


def load[Loaded](
    saved: PathLike | bytes,
    kind: str,
    restore: Callable[[dict[str, Any], Callable[[], Any]], Loaded],
    migrations: Migrations | None = None,
) -> Loaded:
    """Open a saved file. ``restore`` gets its header and a function that decodes its content.

    The ``migrations`` are of the content, and may rely on any plugins that ``restore`` has loaded.
    """
    name = f"The {kind}" if isinstance(saved, bytes) else saved
    try:
        with zipfile.ZipFile(io.BytesIO(saved) if isinstance(saved, bytes) else saved) as archive:
            _check_size(name, sum(member.file_size for member in archive.infolist()))
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != f"mlsp {kind}":
                raise MlspError(f"{name} is an {manifest['format']}, not an mlsp {kind}.")
            if manifest["format_version"] > FORMAT_VERSION:
                raise MlspError(
                    f"{name} has format version {manifest['format_version']}, and this mlsp "
                    f"reads up to version {FORMAT_VERSION}. Upgrade mlsp."
                )
            has_checksum = manifest["format_version"] > 1
            if has_checksum and manifest["checksum"] != _checksum(manifest["content"], archive):
                raise ValueError("what it learned has been changed since it was saved")

            def array(index: int) -> np.ndarray:
                stored = io.BytesIO(archive.read(f"{index}.npy"))
                return np.lib.format.read_array(stored, allow_pickle=False)

            def content() -> Any:
                try:
                    version = manifest["format_version"]
                    return decode(migrated(manifest["content"], version, migrations or {}), array)
                except MlspError as error:
                    raise MlspError(f"{name} needs something that is not here. {error}") from None

            return restore(manifest, content)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise MlspError(f"{name}: {error.strerror}.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RuntimeError,
        MemoryError,
    ) as error:
        cause = (
            f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        )
        raise MlspError(f"{name} is damaged, or is not an mlsp {kind}: {cause}.") from error


def _check_size(path: PathLike, size: int) -> None:
    if size > limits.MODEL_BYTES:
        raise MlspError(
            f"{path} holds {size / 2**30:.1f} GiB, past the limit of "
            f"{limits.MODEL_BYTES / 2**30:g} GiB. Train with fewer trees or templates."
        )
