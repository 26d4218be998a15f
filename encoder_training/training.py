"""The training loop. It saves as it goes, and carries on from what it saved."""

import logging
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from encoder_training.batches import Batch, new_batch
from encoder_training.muon import Muon
from encoder_training.network import Network
from encoder_training.scenes import Stage

log = logging.getLogger(__name__)

_STEPS_BETWEEN_SAVES, _WARM_UP_STEPS, _COOLING_SHARE = 250, 60, 0.6
_MATRIX_RATE, _OTHER_RATE = 4e-3, 3e-3
_TEMPERATURE = 0.1


def train(checkpoint: Path, steps: int, seed: int) -> Network:
    """The network after so many steps, however often the run was stopped."""
    torch.manual_seed(seed)
    network = Network()
    optimisers = _optimisers(network)
    parts: list[Network | torch.optim.Optimizer] = [network, *optimisers]
    rates, done = (_MATRIX_RATE, _OTHER_RATE), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        if (saved["seed"], saved["steps"]) != (seed, steps):
            raise SystemExit(
                f"{checkpoint} is from a run of {saved['steps']} steps with the seed "
                f"{saved['seed']}. Give the same, or name another checkpoint."
            )
        done = saved["done"]
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
    while done < steps:
        # Each stretch has its own seed, so a resumed run sees the same scenes.
        stage, started, losses = Stage(np.random.default_rng([seed, done])), time.monotonic(), []
        for step in range(done, min(done + _STEPS_BETWEEN_SAVES, steps)):
            batch = new_batch(stage)
            with torch.autocast("cpu", torch.bfloat16, enabled=_has_bfloat16()):
                outputs = network(torch.from_numpy(batch.levels))
            each_loss = _losses(batch, *outputs)
            each_loss.sum().backward()
            pace = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / _COOLING_SHARE)
            for optimiser, rate in zip(optimisers, rates, strict=True):
                optimiser.param_groups[0]["lr"] = rate * pace
                optimiser.step()
                optimiser.zero_grad()
            losses.append(each_loss.detach().numpy())
        done += len(losses)
        states, partial = [part.state_dict() for part in parts], checkpoint.with_suffix(".partial")
        torch.save({"seed": seed, "steps": steps, "done": done, "states": states}, partial)
        partial.replace(checkpoint)
        log.info(
            "Step %d of %d, at %.2f s each. Losses: song %.3f, species %.3f, animal %.3f",
            *(done, steps, (time.monotonic() - started) / len(losses), *np.mean(losses, axis=0)),
        )
    return network.eval()


def _optimisers(network: Network) -> list[torch.optim.Optimizer]:
    """Muon for the matrices, as it learns in fewer steps, and Adam for the rest."""
    matrices = [parameter for parameter in network.parameters() if parameter.ndim == 2]
    others = [parameter for parameter in network.parameters() if parameter.ndim != 2]
    return [
        Muon(matrices, torch.bfloat16 if _has_bfloat16() else torch.float32),
        torch.optim.Adam(others),
    ]


def _has_bfloat16() -> bool:
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _losses(batch: Batch, song: Tensor, species: Tensor, animal: Tensor) -> Tensor:
    # Scenes with the very same voice could be matched by its accidents.
    is_barred = torch.from_numpy(batch.shares_a_voice).fill_diagonal_(True)
    is_animal = torch.from_numpy(batch.is_animal).float()
    return torch.stack(
        [
            contrastive_loss(song, torch.from_numpy(batch.songs), is_barred),
            contrastive_loss(species, torch.from_numpy(batch.species), is_barred),
            4 * functional.binary_cross_entropy_with_logits(animal, is_animal),
        ]
    )


def contrastive_loss(points: Tensor, shares: Tensor, is_barred: Tensor) -> Tensor:
    """Each scene should pick out those that hold what it holds, in proportion to their shares."""
    directions = functional.normalize(points, dim=1)
    choices = (directions @ directions.T / _TEMPERATURE).masked_fill(is_barred, -1e4)
    wanted = (shares @ shares.T).masked_fill(is_barred, 0)
    wanted = wanted / wanted.sum(dim=1, keepdim=True).clamp(min=0.5)
    return -(wanted * choices.log_softmax(dim=1)).sum() / wanted.sum()
