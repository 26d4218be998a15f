"""The three MIML classifiers of Briggs et al. 2012, section III B."""

import math
from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from mlsp._numeric.scaling import Scaler, squared_distances
from mlsp._plumbing import cache
from mlsp.bags.clustering import k_medoids
from mlsp.bags.distances import hausdorff
from mlsp.bags.scaled import scale_bags, split_bags
from mlsp.models.base import Model
from mlsp.models.native import PassesThrough
from mlsp.models.rbf import from_signed, least_squares, rbf_features, rbf_width, with_constant
from mlsp.plugin.inputs import Inputs


class HausdorffModel(Model):
    """A classifier on the distances to the training bags, with features rescaled to [0, 1]."""

    reads = "bags"
    distance: ClassVar[Literal["average", "maximal"]] = "average"
    _searching = False  # Stays so in a loaded model, whose scan must cache nothing.

    def _learn(self, distances: np.ndarray, labels: np.ndarray, seed: int) -> None:
        raise NotImplementedError

    def _signed_scores(self, distances: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        bags = [recording.instances() for recording in inputs.recordings]
        self.scaler_ = Scaler(kind="range").fit(np.vstack(bags))
        scaled = scale_bags(bags, self.scaler_)
        self.instances_, self.sizes_ = np.vstack(scaled), np.array([len(bag) for bag in scaled])
        self._searching = True
        self._learn(self._distances(None), labels, inputs.seed)

    def infer(self, inputs: Inputs) -> np.ndarray:
        bags = scale_bags([recording.instances() for recording in inputs.recordings], self.scaler_)
        return from_signed(self._signed_scores(self._distances(bags)))

    def _distances(self, bags: list[np.ndarray] | None) -> np.ndarray:
        """To the training bags, from ``bags`` or from themselves."""
        training = split_bags(self.instances_, self.sizes_)

        def compute() -> np.ndarray:
            if bags is None:
                return hausdorff(training, kind=self.distance)
            return hausdorff(bags, training, kind=self.distance)

        if not self._searching:
            return compute()
        # Every point of a grid search needs the same distances.
        queries = () if bags is None else (np.vstack(bags), [len(bag) for bag in bags])
        key = cache.digest(self.distance, self.instances_, self.sizes_, *queries)
        return cache.remember(key, compute, disk=False)


class MimlSvm(HausdorffModel, PassesThrough):
    """MIMLSVM: a Gaussian SVM for each species on maximal Hausdorff distances to medoid bags.

    ``ratio`` is the medoids per training bag.
    """

    name = "miml-svm"
    distance = "maximal"
    own_names: ClassVar = {"C": "c"}

    c: PositiveFloat = 10.0
    gamma: PositiveFloat = 0.1
    ratio: PositiveFloat = 0.6

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        """Those that do not choose the kernel, which is the method's own."""
        return {
            name: name for name in ("class_weight", "tol", "max_iter", "shrinking", "cache_size")
        }

    def _learn(self, distances: np.ndarray, labels: np.ndarray, seed: int) -> None:
        import sklearn
        from sklearn.svm import SVC

        self.medoids_ = k_medoids(distances, round(self.ratio * len(distances)), seed)
        self.rows_ = distances[:, self.medoids_]
        kernel = self._kernel(distances)
        self.duals_ = np.zeros(labels.shape)
        self.intercepts_ = np.where(labels.all(axis=0), 2.0, -2.0)
        for species in np.flatnonzero(labels.any(axis=0) & ~labels.all(axis=0)):
            machine = SVC(C=self.c, kernel="precomputed", **self.library_settings())
            unchecked = sklearn.config_context(
                skip_parameter_validation=not self.native, assume_finite=True
            )
            with self.blaming_library_settings(), unchecked:
                machine.fit(kernel, labels[:, species].astype(int))
            self.duals_[machine.support_, species] = machine.dual_coef_[0]
            self.intercepts_[species] = machine.intercept_[0]

    def _signed_scores(self, distances: np.ndarray) -> np.ndarray:
        scores: np.ndarray = self._kernel(distances) @ self.duals_ + self.intercepts_
        return scores

    def _kernel(self, distances: np.ndarray) -> np.ndarray:
        rows = distances[:, self.medoids_].astype(float)
        return np.exp(-self.gamma * squared_distances(rows, self.rows_.astype(float)))


class MimlRbf(HausdorffModel):
    """MIMLRBF: a radial basis network on medoids of each species' bags.

    ``ratio`` is the medoids per bag, at most 1, and ``mu`` scales the width.
    """

    name = "miml-rbf"

    ratio: PositiveFloat = 0.1
    mu: PositiveFloat = 1.0

    def _learn(self, distances: np.ndarray, labels: np.ndarray, seed: int) -> None:
        by_species = [np.flatnonzero(present) for present in labels.T if present.any()]
        self.medoids_ = np.concatenate(
            [
                own[k_medoids(distances[np.ix_(own, own)], math.ceil(self.ratio * len(own)), seed)]
                for own in by_species
            ]
        )
        self.sigma_ = rbf_width(distances[np.ix_(self.medoids_, self.medoids_)], self.mu)
        self.coefficients_ = least_squares(self._hidden(distances), labels)

    def _signed_scores(self, distances: np.ndarray) -> np.ndarray:
        scores: np.ndarray = self._hidden(distances) @ self.coefficients_
        return scores

    def _hidden(self, distances: np.ndarray) -> np.ndarray:
        return rbf_features(distances[:, self.medoids_], self.sigma_)


class MimlKnn(HausdorffModel):
    """MIML-kNN: a linear model on the label counts of a bag's ``k`` neighbours and its citers.

    A citer is a training bag that would have this one among its ``citers`` nearest. A bag that is
    both neighbour and citer counts twice. The linear model has a constant, without which a bag
    among recordings of no species would score exactly on the threshold.
    """

    name = "miml-knn"

    k: PositiveInt = 10
    citers: NonNegativeInt = 20

    def _learn(self, distances: np.ndarray, labels: np.ndarray, seed: int) -> None:
        apart = distances + np.diag(np.full(len(distances), np.inf))
        reach = min(self.citers, len(distances) - 1)
        self.radii_ = np.sort(apart, axis=1)[:, reach - 1] if reach else np.full(len(apart), -1.0)
        self.labels_ = labels
        self.coefficients_ = least_squares(with_constant(self.counts(apart)), labels)

    def _signed_scores(self, distances: np.ndarray) -> np.ndarray:
        scores: np.ndarray = with_constant(self.counts(distances)) @ self.coefficients_
        return scores

    def counts(self, distances: np.ndarray) -> np.ndarray:
        """For each bag and species, how many neighbours and citers hold the species."""
        nearest = np.argsort(distances, axis=1, kind="stable")[
            :, : min(self.k, len(self.radii_) - 1)
        ]
        votes = (distances <= self.radii_).astype(float)
        votes[np.arange(len(votes))[:, None], nearest] += 1
        counts: np.ndarray = votes @ self.labels_
        return counts
