"""Opening a saved model, of any format version."""

from __future__ import annotations

import logging
import math
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from mlsp._plumbing import limits, state
from mlsp._plumbing.errors import MlspError, first_fault, some
from mlsp._plumbing.files import PathLike, file_digest, path_list
from mlsp._plumbing.plugin_files import load_plugin_files
from mlsp.audio.clip import Clip
from mlsp.data.dataset import Item
from mlsp.inference.detector import Detector
from mlsp.inference.model import TrainedModel, is_for_models
from mlsp.inference.pretrained import load_network
from mlsp.networks.locating import is_network, locate
from mlsp.recipes.migrations import FITTED_PIPELINE
from mlsp.recipes.pipeline import Pipeline

log = logging.getLogger("mlsp")


class _Decisions(BaseModel):
    metric: str
    thresholds: list[Annotated[float, Field(gt=0, lt=1)]]


class _About(BaseModel):
    recipe_name: str
    sites: list[str]
    audio: list[str]
    spans: dict[str, list[tuple[float, float]]] = {}
    prints: list[Annotated[str, Field(pattern="^([0-9a-f]{128})?$")]] = []
    not_learnt: list[str]
    lowest_sign_hz: list[float | None]
    decisions: _Decisions | None = None


class _Species(BaseModel):
    species: list[str]
    positives: list[int]
    threshold: list[Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]]
    lowest_hz: list[float | None]


class _Header(BaseModel):
    """The parts of a model's manifest that a scan relies on, and that a person might edit."""

    window: Annotated[float, Field(gt=0, le=limits.TRAINING_CLIP_SECONDS, strict=True)]
    plugin_files: dict[str, str]
    scores: dict[str, float | None]
    species: _Species
    about: _About


def load_model(
    model: Detector | PathLike | bytes,
    *,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | Iterable[PathLike] = (),
    names: PathLike | None = None,
) -> Any:  # A union would make every caller that knows its kind check it.
    """Open a model that ``train`` saved, or a pretrained network with its own species.

    No code or file that a model names is opened on its word.

    Parameters
    ----------
    model : path, bytes, str or model
        A model's file or its content, or a network's name, file, folder or description. An open
        model is returned as it is.
    plugins : paths
        Any plugin files that it was trained with. They are checked by their hashes.
    weights : paths
        The network that it was trained with, if this machine has neither kept nor can fetch it.
    names : path, optional
        A list of a network's classes, if none comes with it.

    Returns
    -------
    TrainedModel or NetworkModel

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> _ = mlsp.train(data, "birds.mlsp", features="texture")
    >>> mlsp.load_model("birds.mlsp").sample_rate
    16000
    """
    files = path_list(plugins)
    if not isinstance(model, Detector | bytes) and is_network(model):
        if path_list(weights):
            raise MlspError(f"{model} is a network itself, so give no --weights.")
        load_plugin_files(files)
        return load_network(model, names)
    if not isinstance(model, Detector | bytes) and os.path.isdir(model):
        raise MlspError(f"{model} is a folder with no network in it. Name the model first.")
    if names:
        raise MlspError("--names lists a network's classes. A trained model has its own.")
    if isinstance(model, Detector):
        load_plugin_files(files)
        return model
    if isinstance(model, str) and re.fullmatch(r"[\w-]+", model) and not os.path.exists(model):
        locate(model)  # It may be a network's name, mistyped.
    given = [weights] if isinstance(weights, str | os.PathLike) else weights
    return _load_saved(model, files, [locate(each).path for each in given])


def _load_saved(model: PathLike | bytes, files: list[Path], networks: list[Path]) -> TrainedModel:
    offered = {file_digest(file): file for file in files}

    def restore(header: dict[str, Any], content: Callable[[], Any]) -> TrainedModel:
        header = state.migrated(header, header["format_version"], _HEADER_MIGRATIONS)
        _check_header(header)
        for digest, name in header["plugin_files"].items():
            if digest not in offered:
                raise MlspError(
                    f"The model uses the plugin file {name} (SHA-256 {digest[:12]}...). "
                    "Name that same file, unchanged, with --plugin."
                )
        needed = tuple(offered[digest] for digest in header["plugin_files"])
        load_plugin_files(needed)
        pipeline = Pipeline.build(content())
        for plugin in pipeline.extractor_.plugins_.values():
            plugin.attach(networks)
        species = pd.DataFrame(header["species"])
        species = species.astype(
            dict.fromkeys(species.columns.drop(["species", "name", "positives"]), float)
        )
        lists = (
            header["about"]["lowest_sign_hz"],
            header["about"].get("decisions", {}).get("thresholds", species),
        )
        is_as_long = all(len(each) == len(species) for each in lists)
        if list(species["species"]) != pipeline.species_ or not is_as_long:
            raise ValueError("its two lists of species differ")
        scores = {k: math.nan if v is None else v for k, v in header["scores"].items()}
        loaded = TrainedModel(
            pipeline, species, scores, float(header["window"]), header["about"], needed
        )
        if "checksum" not in header:
            _try_out(loaded)
        return loaded

    loaded = state.load(model, "model", restore, FITTED_PIPELINE)
    others = load_plugin_files(file for file in files if file not in loaded.plugins)
    if unused := [*filter(is_for_models, others), *(set(networks) - set(loaded.networks()))]:
        log.warning(
            "The model was not trained with these files, so they are not used: %s.", some(unused)
        )
    return loaded


def _header_1_to_2(header: dict[str, Any]) -> dict[str, Any]:
    """Its ``lowest_hz`` was often another bird's, so it counts only as an unsure sign."""
    species, about = header["species"], header["about"]
    counts = zip(species["species"], species["positives"], strict=True)
    not_learnt = [name for name, count in counts if count in (0, len(about["audio"]))]
    return header | {
        "species": species | {"lowest_hz": [None] * len(species["species"])},
        "about": about | {"not_learnt": not_learnt, "lowest_sign_hz": species["lowest_hz"]},
    }


_HEADER_MIGRATIONS = {1: _header_1_to_2}


def _check_header(header: dict[str, Any]) -> None:
    try:
        _Header.model_validate(header)
    except ValidationError as error:
        raise ValueError(first_fault(error)) from None


def _try_out(model: TrainedModel) -> None:
    """Version 1 has no checksum, so an edit shows only when the model is run."""
    rate = model.sample_rate
    noise = np.random.default_rng(0).normal(size=rate)
    try:
        with np.errstate(all="ignore"):
            model.pipeline.predict([Item("trial", Clip.from_samples(noise, rate))])
    except MlspError as error:
        if not isinstance(error.__cause__, ImportError):
            raise ValueError(str(error).removesuffix(".")) from error
