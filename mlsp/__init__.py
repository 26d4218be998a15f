"""Tell which bird species are in field recordings.

Names are imported when first used, so that ``import mlsp`` and ``mlsp --help`` are instant.
"""

# ruff: noqa: F401  The imports below are for editors and type checkers.

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlsp.audio.clip import Clip
    from mlsp.audio.matching import TemplateBank
    from mlsp.audio.spectrogram import Spectrogram
    from mlsp.bags.distances import hausdorff
    from mlsp.catalog import Plugin, Recording, list_features
    from mlsp.contest.ablation import ablate, compare_recipes
    from mlsp.contest.bag_export import make_bags
    from mlsp.contest.cv import cross_validate, export_features, feature_matrix
    from mlsp.contest.demo import demo, make_demo_data
    from mlsp.contest.hosting import split
    from mlsp.contest.leaderboard import leaderboard
    from mlsp.contest.score import score
    from mlsp.contest.segmentation import segment
    from mlsp.contest.submit import blend, submit
    from mlsp.data.annotation_formats import accept
    from mlsp.data.check import check
    from mlsp.data.dataset import Dataset
    from mlsp.data.load import load_dataset
    from mlsp.errors import MlspError
    from mlsp.recipes.recipe import Recipe
    from mlsp.recipes.store import list_recipes, load_recipe, recipe_text, save_recipe
    from mlsp.report.pages import draw_segments, write_report
    from mlsp.report.plots import segmentation_figure
    from mlsp.survey.model import TrainedModel, load_model
    from mlsp.survey.scan import scan
    from mlsp.survey.train import evaluate, train

_HOMES = {
    "audio.clip": ("Clip",),
    "audio.matching": ("TemplateBank",),
    "audio.spectrogram": ("Spectrogram",),
    "bags.distances": ("hausdorff",),
    "catalog": ("Plugin", "Recording", "list_features"),
    "contest.ablation": ("ablate", "compare_recipes"),
    "contest.bag_export": ("make_bags",),
    "contest.cv": ("cross_validate", "export_features", "feature_matrix"),
    "contest.demo": ("demo", "make_demo_data"),
    "contest.hosting": ("split",),
    "contest.leaderboard": ("leaderboard",),
    "contest.score": ("score",),
    "contest.segmentation": ("segment",),
    "contest.submit": ("blend", "submit"),
    "data.annotation_formats": ("accept",),
    "data.check": ("check",),
    "data.dataset": ("Dataset",),
    "data.load": ("load_dataset",),
    "errors": ("MlspError",),
    "recipes.recipe": ("Recipe",),
    "recipes.store": ("list_recipes", "load_recipe", "recipe_text", "save_recipe"),
    "report.pages": ("draw_segments", "write_report"),
    "report.plots": ("segmentation_figure",),
    "survey.model": ("TrainedModel", "load_model"),
    "survey.scan": ("scan",),
    "survey.train": ("evaluate", "train"),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("mlsp")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'mlsp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mlsp.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
