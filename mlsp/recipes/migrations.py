"""Bringing what older releases saved up to date: a step for each format version.

A step writes out every setting whose default may since have changed.
"""

from __future__ import annotations

from typing import Any

from mlsp._plumbing.component import FAMILIES
from mlsp._plumbing.state import Migrations, encoded_components
from mlsp.audio.front_ends.base import FrontEnd

# Up to version 2 there was one front end, and it had no settings.
_FRONT_END_2 = {
    "name": "bands",
    "spectrogram": {"name": "stft", "window": 1024 / 44100, "hop": 256 / 44100, "taper": "hann"},
    "low_hz": 100.0,
    "high_hz": 20_000.0,
    "knee_hz": 2_000.0,
    "step": 0.036,
}
# Up to version 3, no front end had a cap, or looked for padding.
_FRONT_END_3 = {"range_db": 0.0, "skips_empty": False}
# Up to version 4, every network was fed alike, and its embedding was guessed.
_DESCRIPTION_4 = {"sample_rate": 48_000, "seconds": 3.0, "peak": 0.25}
_PLUGINS_ON_FRONT_END_2 = ("templates", "texture", "background", "sparse-codes")
_RENAMED_IN_3 = {
    ("feature", "templates"): {"sources_": "origins_"},
    ("feature", "segment-templates"): {"sources_": "origins_"},
    ("model", "blend"): {"weights_": "shares_"},
    ("model", "bag-kernel"): {
        "bag_weights_": "bag_coefficients_",
        "instance_weights_": "instance_coefficients_",
        "feature_weights_": "feature_scales_",
    },
    **{
        ("model", name): {"weights_": "coefficients_"}
        for name in ("kernel-ridge", "stack", "ml-rbf", "miml-rbf", "miml-knn")
    },
}


def _names_of(kind: type) -> set[str]:
    """A user's subclass of one of ours saved what its parent does."""
    return {vars(parent)["name"] for parent in kind.__mro__ if "name" in vars(parent)}


def _fitted_2_to_3(content: Any) -> Any:
    for saved in encoded_components(content):
        family, learned = FAMILIES[saved["family"]], saved["state"]["dict"]
        kind = family.lookup(saved["spec"]["name"])
        for name in _names_of(kind):
            for old, new in _RENAMED_IN_3.get((family.family, name), {}).items():
                if old in learned:
                    learned[new] = learned.pop(old)
            if family.family == "feature" and name in _PLUGINS_ON_FRONT_END_2:
                saved["spec"] |= dict.fromkeys(kind.parameters_for(FrontEnd), _FRONT_END_2)
    return content


def _fitted_3_to_4(content: Any) -> Any:
    for saved in encoded_components(content):
        kind = FAMILIES[saved["family"]].lookup(saved["spec"]["name"])
        for key in kind.parameters_for(FrontEnd):
            saved["spec"][key] = saved["spec"][key] | _FRONT_END_3
        if saved["family"] == "pipeline":
            saved["state"]["dict"]["cutter_"] = None
    return content


def _fitted_4_to_5(content: Any) -> Any:
    for saved in encoded_components(content):
        kind = FAMILIES[saved["family"]].lookup(saved["spec"]["name"])
        if "embedding" in _names_of(kind):
            saved["spec"]["description"] = _DESCRIPTION_4
    return content


def _recipe_1_to_2(spec: dict[str, Any]) -> dict[str, Any]:
    """Its site priors counted each training row's own label."""
    for settings in spec["features"].values():
        if settings.get("plugin") == "site-prior":
            settings["folds"] = 0
    return spec


def _recipe_2_to_3(spec: dict[str, Any]) -> dict[str, Any]:
    return spec | {"front_end": _FRONT_END_2}


def _recipe_3_to_4(spec: dict[str, Any]) -> dict[str, Any]:
    for table in (spec, *spec["features"].values()):
        if table.get("front_end"):
            table["front_end"] = table["front_end"] | _FRONT_END_3
    return spec


def _recipe_4_to_5(spec: dict[str, Any]) -> dict[str, Any]:
    for settings in spec["features"].values():
        if settings.get("plugin") == "embedding" and settings.get("weights"):
            settings["description"] = _DESCRIPTION_4
    return spec


FITTED_PIPELINE: Migrations = {2: _fitted_2_to_3, 3: _fitted_3_to_4, 4: _fitted_4_to_5}
RECIPE: Migrations = {1: _recipe_1_to_2, 2: _recipe_2_to_3, 3: _recipe_3_to_4, 4: _recipe_4_to_5}
