"""What lies behind a cross-validation: its worst mistakes, and the templates that matter."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp.evaluation.cv import CrossValidation
from mlsp.models.binary_relevance import correlations
from mlsp.recipes.pipeline import fit_features, in_windows
from mlsp.scoring.evaluation import judged


class KeyTemplate(NamedTuple):
    """A template, and how well its score follows a species in other recordings."""

    picture: np.ndarray
    origin: str
    hz: float
    correlation: float


def worst_mistakes(result: CrossValidation, count: int) -> pd.DataFrame:
    """The surest false alarms and misses, ``count`` of each, at most one for each recording."""
    present, scores = judged(result.truth, result.predictions)
    cells = pd.DataFrame({"score": scores.stack(), "present": present.stack()}).dropna()
    cells = cells.rename_axis(["id", "species"]).reset_index()
    alarms = cells[~cells["present"]].sort_values("score", ascending=False, kind="stable")
    misses = cells[cells["present"]].sort_values("score", kind="stable")
    return pd.concat([part.drop_duplicates("id").head(count) for part in (alarms, misses)])


def key_templates(result: CrossValidation, count: int) -> dict[str, list[KeyTemplate]]:
    """For each species, the templates from its recordings that correlate best with it elsewhere."""
    recipe = result.recipe
    pictured = {key: plugin for key, plugin in recipe.features.items() if plugin.has_pictures()}
    if not pictured:
        return {}
    training = in_windows(recipe, result.training)[1]
    labels = training.labels
    extractor, inputs = fit_features(recipe.with_features(pictured), training)
    found: dict[str, list[KeyTemplate]] = {species: [] for species in labels.columns}
    for key, plugin in extractor.plugins_.items():
        values, origins = inputs.sets[key]
        hz = plugin.column_hz(recipe.sample_rate or 0)
        if not origins or hz is None:
            continue
        elsewhere = np.where(inputs.own_columns(key), np.median(values, axis=0), values)
        strengths = (
            correlations(elsewhere, labels.to_numpy()) * labels.loc[list(origins)].to_numpy().T
        )
        for species, strength in zip(labels, strengths, strict=True):
            found[str(species)] += [
                KeyTemplate(plugin.column_picture(at), origins[at], hz[at], strength[at])
                for at in np.argsort(-strength)[:count]
                if strength[at] > 0
            ]
    return {
        species: sorted(templates, key=lambda template: -template.correlation)[:count]
        for species, templates in found.items()
    }
