"""From a trained network to the file that mlsp ships."""

import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from encoder_training.batches import new_batch
from encoder_training.network import Layer, Network
from encoder_training.scenes import Stage
from mlsp._numeric.scaling import damping
from mlsp._plumbing.files import write_bytes
from mlsp.audio.encoder import Encoder, pooled
from mlsp.audio.front_ends.bands import Bands

_BATCHES, _DRIPS_PER_BATCH, _NUISANCES = 60, 30, 192
_RIDGE = 2.0  # In mean variances. With less, the whitening would magnify directions never seen.
_EMPTY_WEIGHT = 5.0  # So that rain and twigs do not pass for a ticking bird.


def export(network: Network, path: Path, seed: int, steps: int, batches: int = _BATCHES) -> None:
    """Write the layers as 8-bit integers, and what pooled features are whitened with."""
    layers = [layer for layer in network.layers if isinstance(layer, Layer)]
    settings = ("stride", "dilation", "is_residual")
    about = {
        "seed": seed,
        "steps": steps,
        "front_end": Bands().spec(),
        "layers": [{name: getattr(layer.shape, name) for name in settings} for layer in layers],
    }
    arrays: dict[str, Any] = {"about": json.dumps(about)}
    with torch.no_grad():
        for number, layer in enumerate(layers):
            arrays |= {f"{name}{number}": array for name, array in _folded(layer).items()}
        arrays["animal_weights"] = network.animal.weight.numpy().T
        arrays["animal_bias"] = network.animal.bias.numpy()
    arrays |= whitening(arrays, Stage(np.random.default_rng([seed, steps])), batches)
    content = io.BytesIO()
    np.savez(content, **arrays)
    write_bytes(path, content.getvalue())


def _folded(layer: Layer) -> dict[str, np.ndarray]:
    """The kernels with the batch normalisation multiplied in."""
    norm = layer.norm
    assert norm.running_mean is not None and norm.running_var is not None
    gains = norm.weight / (norm.running_var + norm.eps).sqrt()
    matrix = (layer.matrix * gains[:, None]).numpy()
    scales = np.abs(matrix).max(axis=1) / 127 + 1e-20
    kernels = np.rint(matrix / scales[:, None]).astype(np.int8)
    return {
        "kernels": kernels.reshape(len(matrix), *layer.shape.kernel, -1),
        "scales": scales,
        "bias": (norm.bias - norm.running_mean * gains).numpy(),
    }


def whitening(arrays: dict[str, Any], stage: Stage, batches: int) -> dict[str, np.ndarray]:
    """The mean of empty scenes, and the main directions in which they, or one species', differ."""
    unwhitened = Encoder(arrays | dict.fromkeys(("nothing", "nuisances", "damping"), np.zeros(0)))

    def embedded(levels: Iterable[np.ndarray]) -> np.ndarray:
        return np.array([pooled(unwhitened.features_of(level.T + np.log(2))) for level in levels])

    empty, drips, deviations = [], [], []
    for _ in range(batches):
        batch = new_batch(stage)
        vectors = embedded(batch.levels)
        drips.append(embedded(stage.drips() for _ in range(_DRIPS_PER_BATCH)))
        loudest = batch.species.argmax(axis=1)
        empty.append(vectors[loudest == batch.species.shape[1] - 1])
        for species in np.unique(loudest):
            deviations.append(
                vectors[loudest == species] - vectors[loudest == species].mean(axis=0)
            )
    within, among_empty = np.cov(np.vstack(deviations).T), np.cov(np.vstack(empty + drips).T)
    variances, directions = np.linalg.eigh(within + _EMPTY_WEIGHT * among_empty)
    ridge, main = _RIDGE * within.diagonal().mean(), slice(-_NUISANCES, None)
    return {
        "nothing": np.vstack(empty).mean(axis=0),
        "nuisances": directions[:, main].astype(np.float16),
        "damping": damping(variances[main], ridge).astype(np.float32),
    }
