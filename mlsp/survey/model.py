"""A trained model, and its file."""

import functools
import logging
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from mlsp import limits, state
from mlsp.audio.clip import USABLE_SHARE_OF_RATE, Clip
from mlsp.catalog import load_plugins
from mlsp.data.dataset import Item
from mlsp.data.outputs import MODEL, replacing
from mlsp.errors import MlspError, some
from mlsp.files import PathLike, file_digest
from mlsp.recipes.pipeline import Pipeline

log = logging.getLogger("mlsp")

_HOLDS_MOST_BIRDS = 12_000


class _About(BaseModel):
    recipe_name: str
    sites: list[str]
    audio: list[str]
    not_learnt: list[str]
    lowest_sign_hz: list[float | None]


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


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A fitted pipeline, and what a scan needs to know about it.

    ``species`` gives each one's name, training count, threshold, the precision and recall to
    expect at it with their intervals, and for a plainly high species, ``lowest_hz``. ``scores`` are
    from cross-validation, with ``new_site_`` ones if there were sites. ``window`` is the median
    training clip in seconds. ``about`` holds the resolved recipe, versions, training sites, digests
    of the training audio, and the species that the labels could not teach.
    """

    pipeline: Pipeline
    species: pd.DataFrame
    scores: dict[str, float]
    window: float
    about: dict[str, Any]
    plugins: tuple[Path, ...] = ()

    @property
    def sample_rate(self) -> int:
        return int(self.pipeline.extractor_.sample_rate_ or 0)

    @functools.cached_property
    def is_learnt(self) -> np.ndarray:
        """For each species, whether training had recordings both with it and without it."""
        return ~self.species["species"].isin(self.about["not_learnt"]).to_numpy()

    def is_in_band(self, sample_rate: int) -> np.ndarray:
        """For each species, whether a recording at this rate can hold its sound.

        At a rate that holds most birds, only a plainly high species is out. Below that, a species
        is out unless training showed some sign of it in the band.
        """
        top_hz = USABLE_SHARE_OF_RATE * sample_rate
        if sample_rate >= self.sample_rate:
            return np.ones(len(self.species), bool)
        if sample_rate < _HOLDS_MOST_BIRDS:
            return np.array(self.about["lowest_sign_hz"], float) <= top_hz
        return ~(self.species["lowest_hz"].to_numpy() > top_hz)

    def can_find(self, sample_rate: int) -> np.ndarray:
        """For each species, whether a recording at this rate is a survey of it."""
        surveyed: np.ndarray = self.is_learnt & self.is_in_band(sample_rate)
        return surveyed

    def weights(self) -> list[Path]:
        """The files that the model's plugins read."""
        plugins = self.pipeline.extractor_.plugins_.values()
        return [file for plugin in plugins for file in plugin.files()]

    def to_bytes(self) -> bytes:
        """The content of the model's file."""
        header = {
            "window": self.window,
            "plugin_files": {file_digest(path): path.name for path in self.plugins},
            "scores": {k: None if math.isnan(v) else v for k, v in self.scores.items()},
            "species": self.species.astype(object)
            .where(self.species.notna(), None)
            .to_dict("list"),
            "about": self.about,
        }
        return state.dumps("model", header, self.pipeline)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the model: a zip archive of JSON and plain arrays."""
        with replacing(MODEL, path, force=force) as partial:
            partial.write_bytes(self.to_bytes())


def load_model(
    model: TrainedModel | PathLike | bytes,
    *,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | Iterable[PathLike] = (),
) -> TrainedModel:
    """Read a model. No code or file that it names is ever opened on its word.

    Name again any ``plugins`` and ``weights`` that it was trained with. They are checked by hash.
    """
    if isinstance(model, TrainedModel):
        return model
    offered = {file_digest(Path(file)): Path(file) for file in plugins}
    networks = [
        Path(file) for file in ([weights] if isinstance(weights, str | os.PathLike) else weights)
    ]

    def restore(header: dict[str, Any], content: Callable[[], Any]) -> TrainedModel:
        is_version_1 = header["format_version"] == 1
        header = _from_version_1(header) if is_version_1 else header
        _check_header(header)
        for digest, name in header["plugin_files"].items():
            if digest not in offered:
                raise MlspError(
                    f"The model uses the plugin file {name} (SHA-256 {digest[:12]}...). "
                    "Name that same file, unchanged, with --plugin."
                )
        needed = tuple(offered[digest] for digest in header["plugin_files"])
        load_plugins(needed)
        pipeline = Pipeline.build(content())
        for plugin in pipeline.extractor_.plugins_.values():
            plugin.attach(networks)
        species = pd.DataFrame(header["species"])
        species = species.astype(
            dict.fromkeys(species.columns.drop(["species", "name", "positives"]), float)
        )
        is_as_long = len(header["about"]["lowest_sign_hz"]) == len(species)
        if list(species["species"]) != pipeline.species_ or not is_as_long:
            raise ValueError("its two lists of species differ")
        scores = {k: math.nan if v is None else v for k, v in header["scores"].items()}
        loaded = TrainedModel(
            pipeline, species, scores, float(header["window"]), header["about"], needed
        )
        if is_version_1:
            _try_out(loaded)
        return loaded

    loaded = state.load(model, "model", restore)
    if unused := [
        *(set(offered.values()) - set(loaded.plugins)),
        *(set(networks) - set(loaded.weights())),
    ]:
        log.warning(
            "The model was not trained with these files, so they are not used: %s.", some(unused)
        )
    return loaded


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Its ``lowest_hz`` was often another bird's, so it counts only as an unsure sign."""
    species, about = header["species"], header["about"]
    counts = zip(species["species"], species["positives"], strict=True)
    not_learnt = [name for name, count in counts if count in (0, len(about["audio"]))]
    return header | {
        "species": species | {"lowest_hz": [None] * len(species["species"])},
        "about": about | {"not_learnt": not_learnt, "lowest_sign_hz": species["lowest_hz"]},
    }


def _check_header(header: dict[str, Any]) -> None:
    try:
        _Header.model_validate(header)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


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
