"""The Muon optimiser (Jordan et al. 2024).

PyTorch's own always works in bfloat16, which takes half a minute a step on a processor without it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _DECAY, _UPDATE_SIZE = 0.95, 0.05, 0.2
_ROUNDS, _LINEAR, _CUBIC, _QUINTIC = 5, 3.4445, -4.7750, 2.0315


class Muon(torch.optim.Optimizer):
    """Steps each matrix along its momentum, with all the singular values brought near to 1."""

    def __init__(self, matrices: Iterable[Tensor], precision: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self.precision = precision

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonal(matrix.grad.lerp(momentum, _MOMENTUM).to(self.precision))
            matrix.mul_(1 - group["lr"] * _DECAY)
            matrix.sub_(direction, alpha=group["lr"] * _UPDATE_SIZE * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    """By Newton-Schulz iteration, on whichever side is the smaller."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        powers = torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrix = torch.addmm(matrix, powers, matrix, beta=_LINEAR)
    return matrix
