"""Models on distances between standardised feature vectors."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from mlsp._numeric.scaling import Scaler, squared_distances
from mlsp.bags.clustering import k_means
from mlsp.models.base import Model
from mlsp.models.native import PassesThrough, names_of
from mlsp.models.rbf import from_signed, least_squares, rbf_features, rbf_width
from mlsp.plugin.inputs import Inputs

_LEAST_DISTANCE = 1e-3


class NearestNeighbours(PassesThrough):
    """The labels of the ``k`` nearest recordings, weighted by inverse distance."""

    name = "knn"
    own_names: ClassVar = {"n_neighbors": "k"}

    k: PositiveInt = 10

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from sklearn.neighbors import KNeighborsClassifier

        return names_of(KNeighborsClassifier())

    def validate(self) -> str | None:
        is_known = self.native.get("weights") in (None, "uniform", "distance")
        return None if is_known else "weights must be uniform or distance"

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.scaler_ = Scaler().fit(inputs.matrix())
        self.rows_, self.labels_ = self.scaler_.transform(inputs.matrix()), labels

    def infer(self, inputs: Inputs) -> np.ndarray:
        distances, nearest = self._nearest(self.scaler_.transform(inputs.matrix()))
        is_uniform = self.native.get("weights") == "uniform"
        shares = np.ones(distances.shape) if is_uniform else 1 / (distances + _LEAST_DISTANCE)
        shares /= shares.sum(axis=1, keepdims=True)
        votes = np.einsum("rk,rks->rs", shares, self.labels_[nearest])
        # The prior is one more neighbour, which orders the many scores that would be 0.
        scores: np.ndarray = (votes * self.k + self.prior_) / (self.k + 1)
        return scores

    def _nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to each neighbour, and its training row."""
        settings = {
            key: value for key, value in self.library_settings().items() if key != "weights"
        }
        if not settings:
            distances = _distances(rows, self.rows_)
            nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.k]
            return np.take_along_axis(distances, nearest, axis=1), nearest
        from sklearn.neighbors import NearestNeighbors

        with self.blaming_library_settings():
            search = NearestNeighbors(n_neighbors=min(self.k, len(self.rows_)), **settings)
            distances, nearest = search.fit(self.rows_).kneighbors(rows)
        return distances, nearest


class MultiLabelRBF(Model):
    """ML-RBF (Zhang 2009): a radial basis network on k-means centres of each species' recordings.

    ``ratio`` is the centres per recording, and ``mu`` scales the width.
    """

    name = "ml-rbf"

    ratio: PositiveFloat = 0.1
    mu: PositiveFloat = 1.0

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.scaler_ = Scaler().fit(inputs.matrix())
        rows = self.scaler_.transform(inputs.matrix())
        by_species = [rows[present] for present in labels.T if present.any()]
        self.centres_ = np.vstack(
            [k_means(own, math.ceil(self.ratio * len(own)), inputs.seed) for own in by_species]
        )
        self.sigma_ = rbf_width(_distances(self.centres_, self.centres_), self.mu)
        self.coefficients_ = least_squares(self._hidden(inputs), labels)

    def infer(self, inputs: Inputs) -> np.ndarray:
        return from_signed(self._hidden(inputs) @ self.coefficients_)

    def _hidden(self, inputs: Inputs) -> np.ndarray:
        rows = self.scaler_.transform(inputs.matrix())
        return rbf_features(_distances(rows, self.centres_), self.sigma_)


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances: np.ndarray = np.sqrt(squared_distances(rows.astype(float), others.astype(float)))
    return distances
