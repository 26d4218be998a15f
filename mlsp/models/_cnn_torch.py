"""The PyTorch side of the convolutional net."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn

from mlsp._plumbing.devices import take_gpu
from mlsp._plumbing.errors import MlspError, counted
from mlsp._plumbing.parallel import progress

if TYPE_CHECKING:
    from mlsp.models.cnn import ConvolutionalNet

_FEWEST_STEPS = 300


def build(settings: "ConvolutionalNet", species: int) -> nn.Sequential:
    """From (pieces, 1, 64, 8 × intervals) to logits (pieces, species, 1, intervals)."""
    width = settings.channels

    def block(before: int, after: int, stride: int = 1) -> list[nn.Module]:
        size = 2 * stride + 1
        convolution = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
        return [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]

    return nn.Sequential(
        *block(1, width, stride=2),
        nn.MaxPool2d((1, 2)),
        *block(width, 2 * width),
        nn.MaxPool2d(2),
        *block(2 * width, 2 * width),
        nn.MaxPool2d((2, 1)),
        # Spans every frequency and three steps, so neighbouring intervals overlap.
        nn.Conv2d(2 * width, 16 * width, (8, 3), padding=(0, 1), bias=False),
        nn.BatchNorm2d(16 * width),
        nn.ReLU(inplace=True),
        nn.Dropout2d(settings.dropout),
        nn.Conv2d(16 * width, species, 1),
    )


def train(
    settings: "ConvolutionalNet",
    pieces: list[np.ndarray],
    labels: np.ndarray,
    prior: np.ndarray,
    seed: int,
) -> dict[str, np.ndarray]:
    """The trained weights. AdamW on a one-cycle schedule replaces the original optimiser."""
    random = np.random.default_rng(seed)
    per_epoch = math.ceil(len(pieces) / settings.batch)
    epochs = max(settings.epochs, min(math.ceil(_FEWEST_STEPS / per_epoch), 4 * settings.epochs))
    with _device(seed) as device:
        net = build(settings, labels.shape[1])
        net.state_dict()[f"{len(net) - 1}.bias"].copy_(torch.logit(torch.tensor(prior)) - 1)
        net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, settings.learning_rate, total_steps=max(epochs * per_epoch, 10)
        )
        truth = torch.tensor(labels, dtype=torch.float32, device=device)
        for _ in progress(range(epochs), epochs, "Training the net"):
            for rows in np.array_split(random.permutation(len(pieces)), per_epoch):
                shifts = random.integers(pieces[0].shape[2], size=len(rows))
                batch = [np.roll(pieces[r], s, axis=2) for r, s in zip(rows, shifts, strict=True)]
                logits = _clip_logits(net, batch, device)
                loss = nn.functional.binary_cross_entropy_with_logits(logits, truth[rows.tolist()])
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                schedule.step()
    return {name: value.cpu().contiguous().numpy() for name, value in net.state_dict().items()}


def predict(
    settings: "ConvolutionalNet", pieces: list[np.ndarray], shifts: np.ndarray
) -> np.ndarray:
    """Probabilities (clips, species), averaged over the shifts."""
    with _device(0) as device, torch.inference_mode():
        net = build(settings, len(settings.prior_))
        net.load_state_dict(
            {name: torch.tensor(value) for name, value in settings.weights_.items()}
        )
        net.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        shifted = ([np.roll(clip, shift, axis=2) for shift in shifts] for clip in pieces)
        scores = [_clip_logits(net, copies, device).sigmoid().mean(dim=0) for copies in shifted]
        return torch.stack(scores).cpu().numpy()


def _clip_logits(net: nn.Module, clips: list[np.ndarray], device: torch.device) -> torch.Tensor:
    """The maximum over each clip's intervals, in all its pieces."""
    logits = net(torch.from_numpy(np.concatenate(clips)[:, None]).to(device)).amax(dim=(2, 3))
    return torch.stack([own.amax(dim=0) for own in logits.split([len(clip) for clip in clips])])


@contextmanager
def _device(seed: int) -> Iterator[torch.device]:
    """The chosen device, made repeatable. The caller's PyTorch settings are put back.

    On the CPU one thread is used: the order of sums, and so the result, depends on their number.
    """
    gpu = take_gpu()
    if gpu is not None and gpu >= (count := torch.cuda.device_count()):
        raise MlspError(f"There is no device cuda:{gpu}: PyTorch sees {counted(count, 'GPU')}.")
    threads = torch.get_num_threads()
    repeatable = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with torch.random.fork_rng(devices=[] if gpu is None else [gpu]), repeatable:
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield torch.device("cpu" if gpu is None else f"cuda:{gpu}")
        finally:
            torch.set_num_threads(threads)
