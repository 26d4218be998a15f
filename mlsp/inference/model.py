"""A trained model."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing import state
from mlsp._plumbing.files import PathLike, file_digest
from mlsp._plumbing.plugin_files import classes_from
from mlsp.audio.clip import USABLE_SHARE_OF_RATE
from mlsp.data.formats.base import AnnotationFormat
from mlsp.data.layouts.base import Layout
from mlsp.data.outputs import MODEL, replacing
from mlsp.inference.detector import HOLDS_MOST_BIRDS, Detector
from mlsp.inference.events import EventScorer
from mlsp.inference.scorers import SpeciesScorer
from mlsp.networks.fetching import keep
from mlsp.recipes.pipeline import Pipeline
from mlsp.scoring.metrics.base import Metric


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Detector):
    """A model that ``train`` fitted, or that ``load_model`` opened.

    Parameters
    ----------
    pipeline
        The fitted features and classifier.
    species : pandas.DataFrame
        Each one's name, training count, ``threshold``, the precision and recall to expect at it
        with their intervals, and for a plainly high species, ``lowest_hz``.
    scores : dict
        From cross-validation, with ``new_site_`` ones if there were sites.
    window : float
        The median training clip in seconds, or the windows that long recordings were cut into.
    about : dict
        The resolved recipe, versions, training sites, digests of the training audio, and the
        species that the labels could not teach.
    plugins : tuple of pathlib.Path
        The Python files that it needs.

    Examples
    --------
    >>> model = mlsp.train(mlsp.make_demo_data("demo", recordings=16), features="texture")
    >>> model.window, len(model.species)
    (10.0, 19)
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

    @property
    def name(self) -> str:
        return str(self.about["recipe_name"])

    @property
    def sites(self) -> list[str]:
        return list(self.about["sites"])

    def scorer(self) -> SpeciesScorer:
        return SpeciesScorer(self.pipeline, self.plugins)

    def event_scorer(self) -> EventScorer:
        return EventScorer(self.pipeline, self.plugins)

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
        if sample_rate < HOLDS_MOST_BIRDS:
            return np.array(self.about["lowest_sign_hz"], float) <= top_hz
        return ~(self.species["lowest_hz"].to_numpy() > top_hz)

    def can_find(self, sample_rate: int) -> np.ndarray:
        surveyed: np.ndarray = self.is_learnt & self.is_in_band(sample_rate)
        return surveyed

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
        for network in self.networks():
            keep(network)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        headline = (
            f"A model of the recipe {self.name}, for windows of "
            f"{self.window:.2f} s at {self.sample_rate} Hz."
        )
        return headline, [self.species.dropna(axis="columns", how="all")]


def is_for_models(plugin_file: Path) -> bool:
    """Whether a file has more than layouts, formats and metrics, which no saved model needs."""
    kinds = classes_from(plugin_file)
    return not kinds or not all(
        issubclass(kind, Layout | AnnotationFormat | Metric) for kind in kinds
    )
