"""Examples of each discovered group, to listen to and to train on."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import atomic, check_new_folder, real_path
from mlsp.audio.clip import Clip
from mlsp.audio.decode import encode
from mlsp.inference.plan import Listening

log = logging.getLogger("mlsp")

_CLIPS_OF_EACH = 20


def varied_examples(sounds: pd.DataFrame, count: int) -> pd.DataFrame:
    """One group's most typical sounds, as its files take turns."""
    turns = sounds.groupby("file").cumcount().to_numpy()
    return sounds.iloc[np.argsort(turns, kind="stable")[:count]]


def clip_around(file: str, start: float, end: float, listening: Listening) -> Clip:
    """A window with a sound at its middle, as far as the file allows."""
    whole = Clip(Path(file), channels=(listening.channel,) if listening.channel else None)
    return whole.around((start + end) / 2, listening.window)


def check_clips_folder(folder: Path, searched: Iterable[Path]) -> None:
    """Refuse one that is in use, or where later scans would count its clips as recordings."""
    check_new_folder(folder)
    for other in searched:
        if real_path(folder).is_relative_to(real_path(other)):
            raise MlspError(
                f"{folder} is inside {other}, so its clips would count as recordings. "
                "Put it outside."
            )


def write_clips(sounds: pd.DataFrame, listening: Listening, folder: Path) -> None:
    """A folder of WAV files for each group."""
    with atomic(folder) as partial:
        partial.mkdir()
        for group, own in sounds.groupby("species"):
            (partial / str(group)).mkdir()
            examples = varied_examples(own, _CLIPS_OF_EACH)[["file", "start", "end"]]
            for number, (file, start, end) in enumerate(examples.to_numpy(), start=1):
                try:
                    clip = clip_around(file, start, end, listening)
                    samples = np.nan_to_num(clip.raw(), posinf=0, neginf=0)
                except MlspError as error:
                    log.warning("No clip of %s", error)
                    continue
                samples = samples / max(abs(samples).max(), 1)
                origin = f"{Path(file).absolute().parent.name[:30]} {Path(file).stem[:50]}"
                name = f"{number:02} {origin} at {clip.start:.0f} s.wav"
                content = encode(samples, clip.native_rate, "WAV", "PCM_24")
                (partial / str(group) / name).write_bytes(content)
