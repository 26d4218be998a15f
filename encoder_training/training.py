"""The training loop. It saves as it goes, and carries on from what it saved."""

import logging
import time
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from encoder_training.lessons import Lesson, Lessons
from encoder_training.muon import Muon
from encoder_training.network import Network, Weights

log = logging.getLogger(__name__)

_STEPS_BETWEEN_SAVES, _WARM_UP_STEPS, _COOLING_SHARE = 250, 60, 0.6
_MATRIX_RATE, _OTHER_RATE = 4e-3, 3e-3
_TEMPERATURE = 0.1
# These are half the work, and settle early, so only the first round trains them.
_LOW_LAYERS = 3


class Round(NamedTuple):
    """So many steps, after ``steps_before`` others that gave the weights ``earlier``."""

    steps: int
    seed: int
    steps_before: int = 0
    earlier: Weights = MappingProxyType({})


def train(round_: Round, checkpoint: Path, device: str = "cpu", workers: int = 0) -> Network:
    """The network after a round, however often the run was stopped."""
    steps, seed, steps_before, earlier = round_
    torch.manual_seed(seed)
    network = Network(_LOW_LAYERS if earlier else 0)
    lessons = Lessons(seed, steps_before, earlier, network.fixed)
    if earlier:
        network.restore(earlier, lessons[0].images)
    optimisers = _optimisers(network.to(device), _precision(device))
    parts: list[Network | torch.optim.Optimizer] = [network, *optimisers]
    done = _resume(checkpoint, round_, parts) if checkpoint.exists() else 0
    started, losses = time.monotonic(), []
    loader = DataLoader(lessons, None, sampler=range(done, steps), num_workers=workers)
    for step, lesson in enumerate(loader, done):
        pace = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / _COOLING_SHARE)
        losses.append(_step(network, optimisers, lesson, pace, device))
        if (step + 1) % _STEPS_BETWEEN_SAVES == 0 or step + 1 == steps:
            _save(checkpoint, round_, parts, step + 1)
            log.info(
                "Step %d of %d, at %.2f s each. Losses: song %.3f, species %.3f, animal %.3f",
                *(step + 1, steps, (time.monotonic() - started) / len(losses)),
                *np.mean(losses, axis=0),
            )
            started, losses = time.monotonic(), []
    return network.cpu().eval()


def _step(
    network: Network,
    optimisers: list[torch.optim.Optimizer],
    lesson: Lesson,
    pace: float,
    device: str,
) -> list[float]:
    lesson = Lesson(*(tensor.to(device) for tensor in lesson))
    with torch.autocast(device, torch.bfloat16, enabled=_precision(device) == torch.bfloat16):
        outputs = network(lesson.images)
    each_loss = _losses(lesson, *outputs)
    each_loss.sum().backward()
    for optimiser, rate in zip(optimisers, (_MATRIX_RATE, _OTHER_RATE), strict=True):
        optimiser.param_groups[0]["lr"] = rate * pace
        optimiser.step()
        optimiser.zero_grad()
    return each_loss.tolist()


def _save(
    checkpoint: Path, round_: Round, parts: list[Network | torch.optim.Optimizer], done: int
) -> None:
    states, partial = [part.state_dict() for part in parts], checkpoint.with_suffix(".partial")
    torch.save(
        {"seed": round_.seed, "steps": round_.steps, "done": done, "states": states}, partial
    )
    partial.replace(checkpoint)


def _resume(checkpoint: Path, round_: Round, parts: list[Network | torch.optim.Optimizer]) -> int:
    """Returns how many steps were done."""
    saved = torch.load(checkpoint, "cpu")
    if (saved["seed"], saved["steps"]) != (round_.seed, round_.steps):
        raise SystemExit(
            f"{checkpoint} is from a run of {saved['steps']} steps with the seed "
            f"{saved['seed']}. Give the same, or name another folder."
        )
    for part, state in zip(parts, saved["states"], strict=True):
        part.load_state_dict(state)
    return int(saved["done"])


def _optimisers(network: Network, precision: torch.dtype) -> list[torch.optim.Optimizer]:
    """Muon for the matrices, as it learns in fewer steps, and Adam for the rest."""
    matrices = [parameter for parameter in network.parameters() if parameter.ndim == 2]
    others = [parameter for parameter in network.parameters() if parameter.ndim != 2]
    return [Muon(matrices, precision), torch.optim.Adam(others)]


def _precision(device: str) -> torch.dtype:
    has_bfloat16 = device != "cpu" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if has_bfloat16 else torch.float32


def _losses(lesson: Lesson, song: Tensor, species: Tensor, animal: Tensor) -> Tensor:
    return torch.stack(
        [
            contrastive_loss(song, lesson.songs, lesson.is_barred),
            contrastive_loss(species, lesson.species, lesson.is_barred),
            4 * functional.binary_cross_entropy_with_logits(animal, lesson.is_animal),
        ]
    )


def contrastive_loss(points: Tensor, shares: Tensor, is_barred: Tensor) -> Tensor:
    """Each scene should pick out those that hold what it holds, in proportion to their shares."""
    directions = functional.normalize(points, dim=1)
    choices = (directions @ directions.T / _TEMPERATURE).masked_fill(is_barred, -1e4)
    wanted = (shares @ shares.T).masked_fill(is_barred, 0)
    wanted = wanted / wanted.sum(dim=1, keepdim=True).clamp(min=0.5)
    return -(wanted * choices.log_softmax(dim=1)).sum() / wanted.sum()
