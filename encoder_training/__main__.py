"""``python -m encoder_training``: train the encoder, and write its weights."""

import logging
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from encoder_training.export import export
from encoder_training.training import Round, train
from mlsp._plumbing.files import write_bytes
from mlsp._plumbing.parallel import one_library_thread
from mlsp.audio.encoder import LATEST_VERSION, weights_file

STEPS = [4_000, 5_000]
_SHIPPED = weights_file(LATEST_VERSION)


def main(
    output: Annotated[Path, typer.Option(help="Where to write the weights.")] = _SHIPPED,
    folder: Annotated[Path, typer.Option(help="A stopped run resumes from this.")] = Path(
        "encoder-run"
    ),
    steps: Annotated[list[int], typer.Option(min=1, help="Once for each round.")] = STEPS,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    threads: Annotated[int, typer.Option(min=1)] = 1,
    workers: Annotated[int, typer.Option(min=0, help="Processes that make scenes.")] = 0,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
) -> None:
    """Train the encoder on synthetic songs. The defaults are those of the shipped weights."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    one_library_thread()
    torch.set_num_threads(threads)
    folder.mkdir(parents=True, exist_ok=True)
    weights: dict[str, np.ndarray] = {}
    for number, count in enumerate(steps):
        before = sum(steps[:number])
        result = folder / f"seed-{seed}-step-{before + count}.npz"
        if not result.exists():
            round_ = Round(count, seed, before, weights)
            network = train(round_, folder / f"round-{number + 1}.checkpoint", device, workers)
            export(network, weights, result, seed, before + count)
        weights = dict(np.load(result))
    write_bytes(output, result.read_bytes())
    logging.info("Wrote %s", output)


if __name__ == "__main__":
    typer.run(main)
