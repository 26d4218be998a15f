"""The PyTorch side of the convolutional net."""

import math
import threading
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
# PyTorch's random state and settings belong to the whole process.
_PROCESS = threading.RLock()
_threads_before: list[int] = []  # An entry for each net that is running.


class _ChannelDropout(nn.Module):
    """``nn.Dropout2d`` with a generator of its own, so that nets can train side by side."""

    def __init__(self, share: float, generator: torch.Generator) -> None:
        super().__init__()
        self.kept, self.generator = 1 - share, generator

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return images
        is_kept = torch.empty(*images.shape[:2], 1, 1).bernoulli_(
            self.kept, generator=self.generator
        )
        return images * (is_kept / self.kept).to(images.device)


def build(settings: "ConvolutionalNet", species: int, seed: int = 0) -> nn.Sequential:
    """From (pieces, 1, 64, 8 × intervals) to logits (pieces, species, 1, intervals)."""
    width, generator = settings.channels, torch.Generator()

    def block(before: int, after: int, pool: tuple[int, int], stride: int = 1) -> list[nn.Module]:
        size = 2 * stride + 1
        convolution = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
        # Pooling first gives the same, and leaves less to rectify.
        return [convolution, nn.BatchNorm2d(after), nn.MaxPool2d(pool), nn.ReLU(inplace=True)]

    with _PROCESS, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        net = nn.Sequential(
            *block(1, width, (1, 2), stride=2),
            *block(width, 2 * width, (2, 2)),
            *block(2 * width, 2 * width, (2, 1)),
            # Spans every frequency and three steps, so neighbouring intervals overlap.
            nn.Conv2d(2 * width, 16 * width, (8, 3), padding=(0, 1), bias=False),
            nn.BatchNorm2d(16 * width),
            nn.ReLU(inplace=True),
            _ChannelDropout(settings.dropout, generator),
            nn.Conv2d(16 * width, species, 1),
        )
        generator.set_state(torch.get_rng_state())
    return net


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
    with _device() as device:
        net = build(settings, labels.shape[1], seed)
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
    with _device() as device, torch.inference_mode():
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
def _device() -> Iterator[torch.device]:
    """The chosen device, made repeatable. The caller's PyTorch settings are put back."""
    if (gpu := take_gpu()) is None:
        with _one_thread():
            yield torch.device("cpu")
        return
    if gpu >= (count := torch.cuda.device_count()):
        raise MlspError(f"There is no device cuda:{gpu}: PyTorch sees {counted(count, 'GPU')}.")
    with _PROCESS, torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield torch.device("cuda", gpu)


@contextmanager
def _one_thread() -> Iterator[None]:
    """The order of sums, and so the result, depends on the number of threads."""
    with _PROCESS:
        _threads_before.append(torch.get_num_threads())
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _PROCESS:
            threads = _threads_before.pop()
            if not _threads_before:
                torch.set_num_threads(threads)
