"""Writing detections, file by file, as CSV, Raven tables or Audacity tracks."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import pandas as pd

from mlsp.data import raven
from mlsp.data.audacity import audacity_text
from mlsp.data.writing import spreadsheet_csv
from mlsp.errors import MlspError
from mlsp.files import atomic
from mlsp.survey.plan import Source

Format = Literal["csv", "raven", "audacity"]
Stream = Iterable[tuple[Source, Iterator[pd.DataFrame]]]
_SUFFIXES = {"raven": ".Table.1.selections.txt", "audacity": ".txt"}
_FRAMES_AT_ONCE = 64


def plan_outputs(output: Path, form: Format, sources: list[Source]) -> dict[Path, list[Source]]:
    """The files to write, and the audio that each covers.

    Raven and Audacity output is one file if it is named ``.txt``, or else a folder with a file for
    each recording.
    """
    if form not in ("csv", *_SUFFIXES):
        raise MlspError(f"The format must be csv, raven or audacity, not {form!r}.")
    if form == "csv" or output.suffix.lower() == ".txt":
        if form == "audacity" and len(sources) > 1:
            raise MlspError("An Audacity track covers one recording. Name a folder with -o.")
        targets = {output: sources}
    else:
        places = [source.path for source in sources]
        root = Path(os.path.commonpath([path.parent for path in places]))
        twins = Counter(str(path.with_suffix("")).casefold() for path in places)
        targets = {}
        for source, path in zip(sources, places, strict=True):
            stem = path if twins[str(path.with_suffix("")).casefold()] > 1 else path.with_suffix("")
            targets[output / f"{stem.relative_to(root)}{_SUFFIXES[form]}"] = [source]
    return targets


def write_detections(path: Path, form: Format, stream: Stream, columns: list[str]) -> None:
    """Write one output file atomically, holding little of it in memory."""
    texts = {"csv": _csv, "raven": _raven, "audacity": _audacity}[form](stream, columns)
    with (
        atomic(path) as partial,
        partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        file.writelines(texts)


def _csv(stream: Stream, columns: list[str]) -> Iterator[str]:
    yield ",".join(columns) + "\n"
    waiting: list[pd.DataFrame] = []
    for frame in (frame for _, frames in stream for frame in frames):
        if len(waiting) == _FRAMES_AT_ONCE:
            yield spreadsheet_csv(pd.concat(waiting), header=False)
            waiting = []
        waiting.append(frame)
    if waiting:
        yield spreadsheet_csv(pd.concat(waiting), header=False)


def _raven(stream: Stream, _: list[str]) -> Iterator[str]:
    yield raven.HEADER
    selection, elapsed = 1, 0.0
    for source, frames in stream:
        for frame in frames:
            yield raven.raven_rows(
                frame, source.path, first_selection=selection, elapsed=elapsed,
                channel=source.channel or 1,
            )  # fmt: skip
            selection += len(frame)
        elapsed += source.info.seconds


def _audacity(stream: Stream, _: list[str]) -> Iterator[str]:
    return (audacity_text(frame) for _, frames in stream for frame in frames)
