"""``python -m encoder_training``: train the encoder, and write its weights."""

import logging
from pathlib import Path
from typing import Annotated

import torch
import typer

from encoder_training.export import export
from encoder_training.training import train
from mlsp._plumbing.parallel import one_library_thread
from mlsp.audio.encoder import LATEST_VERSION, weights_file

STEPS = 4_000
_SHIPPED = weights_file(LATEST_VERSION)


def main(
    output: Annotated[Path, typer.Option(help="Where to write the weights.")] = _SHIPPED,
    checkpoint: Annotated[Path, typer.Option(help="A stopped run resumes from this.")] = Path(
        "encoder.checkpoint"
    ),
    steps: Annotated[int, typer.Option(min=1)] = STEPS,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    threads: Annotated[int, typer.Option(min=1)] = 1,
) -> None:
    """Train the encoder on synthetic songs. The defaults are those of the shipped weights."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    one_library_thread()
    torch.set_num_threads(threads)
    export(train(checkpoint, steps, seed), output, seed, steps)
    logging.info("Wrote %s", output)


if __name__ == "__main__":
    typer.run(main)
