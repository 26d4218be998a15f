"""A stack's small network: one ReLU layer, beside a linear path."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

_STEPS, _POSITIVES_PER_STEP, _NEGATIVES_PER_STEP = 500, 128, 384
_FIRST_LEARNING_RATE = 0.02
_INNER_SPREAD, _OUTER_SPREAD = 0.5, 0.1
_DECAY_IN_POSITIVES = 3  # The penalty counts for as much as this many examples.
_MEAN_RATE, _SQUARE_RATE, _EPSILON = 0.1, 0.01, 1e-8  # Adam's.


class _Layers(NamedTuple):
    inner: np.ndarray
    inner_bias: np.ndarray
    outer: np.ndarray
    linear: np.ndarray
    bias: np.ndarray


def predict(rows: np.ndarray, coefficients: list[np.ndarray]) -> np.ndarray:
    """The probability of each row."""
    probabilities: np.ndarray = _forward(rows, _Layers(*coefficients))[1]
    return probabilities


def train(
    rows: np.ndarray, present: np.ndarray, sample_weight: np.ndarray | None, units: int, seed: int
) -> list[np.ndarray]:
    """Adam on batches with a fixed share of positives, so its cost does not grow with the data."""
    random, width = np.random.default_rng(seed), rows.shape[1]
    draw_positives, positives = _sampler(present, sample_weight, random)
    draw_negatives, negatives = _sampler(~present, sample_weight, random)
    truth = np.repeat([1.0, 0.0], [_POSITIVES_PER_STEP, _NEGATIVES_PER_STEP])
    first = _Layers(
        inner=random.normal(0, _INNER_SPREAD / np.sqrt(width), (width, units)),
        inner_bias=np.zeros(units),
        outer=random.normal(0, _OUTER_SPREAD, units),
        linear=np.zeros(width),
        bias=np.zeros(1),
    )
    # The layers are views of one array, so that a step is a few calls and not a few for each.
    values, sizes = np.concatenate(first, axis=None), [layer.size for layer in first]
    parts = np.split(values, np.cumsum(sizes)[:-1])
    layers = _Layers(*(part.reshape(own.shape) for part, own in zip(parts, first, strict=True)))
    decay = _DECAY_IN_POSITIVES / positives
    decays = np.repeat([0 if name.endswith("bias") else decay for name in _Layers._fields], sizes)
    mean, square = np.zeros((2, len(values)))
    for step in range(1, _STEPS + 1):
        drawn = np.append(draw_positives(_POSITIVES_PER_STEP), draw_negatives(_NEGATIVES_PER_STEP))
        slopes = _slopes(rows.take(drawn, axis=0).astype(float), truth, layers)
        learning_rate = _FIRST_LEARNING_RATE * (1 - step / _STEPS)
        warm_up = 1 - (1 - _SQUARE_RATE) ** step
        gradient = np.concatenate(slopes, axis=None) + decays * values
        mean += _MEAN_RATE * (gradient - mean)
        square += _SQUARE_RATE * (gradient**2 - square)
        values -= learning_rate * mean / (np.sqrt(square / warm_up) + _EPSILON)
    # Undoes the oversampling of positives.
    layers.bias[:] += np.log(positives / negatives * _NEGATIVES_PER_STEP / _POSITIVES_PER_STEP)
    return list(layers)


def _sampler(
    is_wanted: np.ndarray, sample_weight: np.ndarray | None, random: np.random.Generator
) -> tuple[Callable[[int], np.ndarray], float]:
    """A function that draws some of the wanted rows by their weight, and their total weight."""
    wanted = np.flatnonzero(is_wanted)
    if sample_weight is None:
        return lambda count: wanted[random.integers(len(wanted), size=count)], len(wanted)
    edges = np.cumsum(sample_weight[wanted])
    return lambda count: wanted[np.searchsorted(edges, edges[-1] * random.random(count))], edges[-1]


def _forward(rows: np.ndarray, layers: _Layers) -> tuple[np.ndarray, np.ndarray]:
    """Hidden activations, and probabilities."""
    hidden = rows @ layers.inner
    hidden += layers.inner_bias
    np.maximum(hidden, 0, out=hidden)
    return hidden, expit(hidden @ layers.outer + rows @ layers.linear + layers.bias)


def _slopes(batch: np.ndarray, truth: np.ndarray, layers: _Layers) -> _Layers:
    """The gradient of the mean cross-entropy."""
    hidden, probabilities = _forward(batch, layers)
    errors = (probabilities - truth) / len(truth)
    is_active = (hidden > 0).astype(float)
    return _Layers(
        inner=batch.T * errors @ is_active * layers.outer,
        inner_bias=errors @ is_active * layers.outer,
        outer=hidden.T @ errors,
        linear=batch.T @ errors,
        bias=errors.sum(),
    )
