"""What must be known of a network, besides its file, to run it."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, PositiveFloat, StrictInt

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp.audio.spectrogram import SampleRate
from mlsp.data.text import blamed_line, read_text

# A name, or a number: an ONNX file's output, or a TFLite file's tensor, counted from 0.
Tensor = Annotated[StrictInt, Field(ge=0)] | str
_PATH_KEYS = ("file", "names")


class Description(Component):
    """How a network is fed and read. docs/networks.md explains each setting."""

    family = "network"
    name = "description"

    sample_rate: SampleRate
    seconds: Annotated[float, Field(ge=0.01, le=60)] | None = None
    peak: PositiveFloat | None = None
    embedding: Tensor | None = None
    scores: Tensor | None = None
    scores_are: Literal["logits", "probabilities"] = "logits"
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.25
    highest_hz: PositiveFloat | None = None
    xnnpack: bool = True


class DescriptionFile(NamedTuple):
    """A user's TOML file, and any network and list of classes that it names."""

    description: Description
    network: Path | None
    names: Path | None


def read_description(path: Path) -> DescriptionFile:
    """Paths in the file are relative to it."""
    text = read_text(path)
    try:
        settings = {key.lower(): value for key, value in tomllib.loads(text).items()}
    except tomllib.TOMLDecodeError as error:
        raise MlspError(f"{path}: {error}.") from None
    named = [settings.pop(key, None) for key in _PATH_KEYS]
    try:
        if unknown := settings.keys() - Description.parameter_types().keys():
            raise Description.no_such_parameter(min(unknown), *_PATH_KEYS)
        description = Description(**settings)
    except MlspError as error:
        cause = str(error).replace("network 'description'", "the description")
        raise MlspError(f"{path}{blamed_line(cause, text)}: {cause}") from None
    network, names = (path.parent / str(name) if name else None for name in named)
    return DescriptionFile(description, network, names)
