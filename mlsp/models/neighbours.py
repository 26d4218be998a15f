"""Models on distances between standardised feature vectors."""

import math

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from mlsp.bags.clustering import k_means
from mlsp.models.base import Inputs, Model
from mlsp.models.rbf import from_signed, least_squares, rbf_features, rbf_width
from mlsp.scaling import Scaler, squared_distances


class NearestNeighbours(Model):
    """The labels of the ``k`` nearest recordings, weighted by inverse distance."""

    name = "knn"

    k: PositiveInt = 10

    def _fit(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.scaler_ = Scaler().fit(inputs.matrix())
        self.rows_, self.labels_ = self.scaler_.transform(inputs.matrix()), labels

    def _predict(self, inputs: Inputs) -> np.ndarray:
        distances = _distances(self.scaler_.transform(inputs.matrix()), self.rows_)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.k]
        weights = 1 / (np.take_along_axis(distances, nearest, axis=1) + 1e-3)
        weights /= weights.sum(axis=1, keepdims=True)
        votes = np.einsum("rk,rks->rs", weights, self.labels_[nearest])
        # The prior is one more neighbour, which orders the many scores that would be 0.
        scores: np.ndarray = (votes * self.k + self.prior_) / (self.k + 1)
        return scores


class MultiLabelRBF(Model):
    """ML-RBF (Zhang 2009): a radial basis network on k-means centres of each species' recordings.

    ``ratio`` is the centres per recording, and ``mu`` scales the width.
    """

    name = "ml-rbf"

    ratio: PositiveFloat = 0.1
    mu: PositiveFloat = 1.0

    def _fit(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.scaler_ = Scaler().fit(inputs.matrix())
        rows = self.scaler_.transform(inputs.matrix())
        by_species = [rows[present] for present in labels.T if present.any()]
        self.centres_ = np.vstack(
            [k_means(own, math.ceil(self.ratio * len(own)), inputs.seed) for own in by_species]
        )
        self.sigma_ = rbf_width(_distances(self.centres_, self.centres_), self.mu)
        self.weights_ = least_squares(self._hidden(inputs), labels)

    def _predict(self, inputs: Inputs) -> np.ndarray:
        return from_signed(self._hidden(inputs) @ self.weights_)

    def _hidden(self, inputs: Inputs) -> np.ndarray:
        rows = self.scaler_.transform(inputs.matrix())
        return rbf_features(_distances(rows, self.centres_), self.sigma_)


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances: np.ndarray = np.sqrt(squared_distances(rows.astype(float), others.astype(float)))
    return distances
