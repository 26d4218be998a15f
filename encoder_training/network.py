"""The encoder as PyTorch trains it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from encoder_training.scenes import ZONES

_HEAD_WIDTH, _HEAD_OUTPUTS = 512, 128
# The norm undoes a matrix's size, but that sets how far a step turns it. Training leaves this one.
_TRAINED_SIZE = 0.1

type Weights = Mapping[str, np.ndarray]


class Shape(NamedTuple):
    """A convolution. Pairs are along time and along frequency."""

    channels: int
    kernel: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    dilation: int = 1
    is_residual: bool = False


SHAPES = (
    Shape(48, (7, 5), (4, 2)),
    Shape(64, (3, 3), (2, 2)),
    Shape(64, (3, 3), is_residual=True),
    Shape(128, (3, 3), (2, 2)),
    Shape(384, (1, 8)),  # All that is left of the rows, at once.
    Shape(384, (3, 1), is_residual=True),
    Shape(384, (3, 1), dilation=2, is_residual=True),
    Shape(1024, (1, 1)),
)


class Layer(nn.Module):
    """Convolution, batch normalisation and ReLU."""

    def __init__(self, inputs: int, shape: Shape) -> None:
        super().__init__()
        self.shape, (frames, rows) = shape, shape.kernel
        self.padding = frames // 2 * shape.dilation, rows // 2 if rows % 2 else 0
        # A matrix, as the optimiser needs.
        self.matrix = nn.Parameter(torch.randn(shape.channels, frames * rows * inputs))
        self.matrix.data /= self.matrix.shape[1] ** 0.5
        self.norm = nn.BatchNorm1d(shape.channels, momentum=0.02)

    def forward(self, image: Tensor) -> Tensor:
        """Images are (batch, frames, rows, channels)."""
        made = self._convolved(image)
        made = self.norm(made.flatten(0, 2)).view(made.shape)
        return functional.relu(made + image if self.shape.is_residual else made)

    @torch.no_grad()
    def restore(self, matrix: Tensor, bias: Tensor, image: Tensor) -> None:
        """Become an exported layer. Its norm was multiplied in, so it is measured on ``image``."""
        self.matrix.copy_(matrix)
        made = self._convolved(image).flatten(0, 2)
        self.norm.weight.copy_(made.std(dim=0, correction=0))
        self.norm.bias.copy_(made.mean(dim=0) + bias)
        self.matrix.mul_(_TRAINED_SIZE / matrix.square().mean(dim=1, keepdim=True).sqrt())

    def _convolved(self, image: Tensor) -> Tensor:
        shape, (frames, rows), reach = self.shape, self.shape.kernel, self.padding[0]
        if rows == image.shape[2]:  # A matrix product is several times as fast.
            padded = functional.pad(image.flatten(2), (0, 0, reach, reach))
            taps = [padded[:, tap * shape.dilation :][:, : image.shape[1]] for tap in range(frames)]
            return functional.linear(torch.cat(taps, dim=2), self.matrix)[:, :, None]
        kernels = self.matrix.view(shape.channels, frames, rows, -1).permute(0, 3, 1, 2)
        made = functional.conv2d(
            image.permute(0, 3, 1, 2),
            kernels,
            None,
            shape.stride,
            self.padding,
            (shape.dilation, 1),
        )
        return made.permute(0, 2, 3, 1)


class Network(nn.Module):
    """The layers give each frame's features. The heads are what training scores.

    It lacks the first ``fixed`` layers, and takes their output.
    """

    def __init__(self, fixed: int = 0) -> None:
        super().__init__()
        self.fixed, inputs = fixed, [1, *(shape.channels for shape in SHAPES)]
        self.layers = nn.Sequential(*map(Layer, inputs[fixed:], SHAPES[fixed:]))
        self.animal = nn.Linear(inputs[-1], ZONES)
        self.head = nn.Sequential(
            nn.BatchNorm1d(inputs[-1], affine=False),
            nn.Linear(inputs[-1], _HEAD_WIDTH, bias=False),
            nn.BatchNorm1d(_HEAD_WIDTH),
            nn.ReLU(),
            nn.Linear(_HEAD_WIDTH, 2 * _HEAD_OUTPUTS),
        )

    def numbered_layers(self) -> dict[int, Layer]:
        """By their place in the whole encoder."""
        numbered = enumerate(self.layers, self.fixed)
        return {number: layer for number, layer in numbered if isinstance(layer, Layer)}

    @torch.no_grad()
    def restore(self, weights: Weights, images: Tensor) -> None:
        """Take on exported weights. They have no contrastive head, so that starts anew."""
        for number, layer in self.numbered_layers().items():
            scales, bias = (torch.tensor(weights[f"{name}{number}"]) for name in ("scales", "bias"))
            kernels = torch.tensor(weights[f"kernels{number}"]).flatten(1)
            layer.restore(kernels * scales[:, None], bias, images)
            images = layer(images)
        self.animal.weight.copy_(torch.tensor(weights["animal_weights"].T))
        self.animal.bias.copy_(torch.tensor(weights["animal_bias"]))

    def frames(self, images: Tensor) -> Tensor:
        """From (batch, frames, rows, channels) to (batch, steps, features)."""
        features: Tensor = self.layers(images)[:, :, 0]
        return features

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Which song, which species, and the odds of an animal in each frame and zone."""
        frames = self.frames(images)
        pooled = (frames.float().square().square().mean(dim=1) + 1e-6).sqrt().sqrt()
        song, species = self.head(pooled).float().chunk(2, dim=1)
        return song, species, self.animal(frames).float()
