"""A trained model, and its file."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mlsp import state
from mlsp.catalog import load_plugins
from mlsp.errors import MlspError
from mlsp.files import PathLike, file_digest, write_bytes
from mlsp.recipes.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A fitted pipeline, and what a scan needs to know about it.

    ``species`` gives each one's name, training count, threshold, the precision and recall to
    expect at it, and the frequency above which most of its sound lies. ``scores`` are from
    cross-validation. ``window`` is the median training clip in seconds. ``about`` holds the
    resolved recipe, versions, training sites and digests of the training audio.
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

    def save(self, path: PathLike) -> None:
        """Write the model: a zip archive of JSON and plain arrays."""
        write_bytes(path, self.to_bytes())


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
        numbers = dict.fromkeys(("threshold", "precision", "recall", "lowest_hz"), float)
        species = pd.DataFrame(header["species"]).astype(numbers)
        if list(species["species"]) != pipeline.species_:
            raise ValueError("its two lists of species differ")
        scores = {k: math.nan if v is None else v for k, v in header["scores"].items()}
        return TrainedModel(
            pipeline, species, scores, float(header["window"]), header["about"], needed
        )

    return state.load(model, "model", restore)
