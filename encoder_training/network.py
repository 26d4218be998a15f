"""The encoder as PyTorch trains it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from encoder_training.scenes import ZONES

_HEAD_WIDTH, _HEAD_OUTPUTS = 512, 128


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
    """The layers give each frame's features. The heads are what training scores."""

    def __init__(self) -> None:
        super().__init__()
        inputs = [1, *(shape.channels for shape in SHAPES)]
        self.layers = nn.Sequential(*map(Layer, inputs, SHAPES))
        self.animal = nn.Linear(inputs[-1], ZONES)
        self.head = nn.Sequential(
            nn.BatchNorm1d(inputs[-1], affine=False),
            nn.Linear(inputs[-1], _HEAD_WIDTH, bias=False),
            nn.BatchNorm1d(_HEAD_WIDTH),
            nn.ReLU(),
            nn.Linear(_HEAD_WIDTH, 2 * _HEAD_OUTPUTS),
        )

    def frames(self, levels: Tensor) -> Tensor:
        """From (batch, frames, rows) to (batch, frames / 16, features)."""
        features: Tensor = self.layers(levels[..., None])[:, :, 0]
        return features

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Which song, which species, and the odds of an animal in each frame and zone."""
        frames = self.frames(levels)
        pooled = (frames.float().square().square().mean(dim=1) + 1e-6).sqrt().sqrt()
        song, species = self.head(pooled).float().chunk(2, dim=1)
        return song, species, self.animal(frames).float()
