"""Classifiers. Importing this package registers each under the name that recipes use."""

from mlsp.models import (  # noqa: F401
    bag_kernel,
    baselines,
    boosting,
    cnn,
    combining,
    forests,
    instance_forest,
    kernel_ridge,
    logistic,
    miml,
    neighbours,
    stacking,
)
from mlsp.models.base import FeatureSet, Inputs, Model

__all__ = ["FeatureSet", "Inputs", "Model"]
