"""What a search is to look for: clips, a folder of them for each sound, or boxes in a table."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike, path_list, path_text, stamp
from mlsp.audio.clip import Clip
from mlsp.audio.decode import AUDIO_SUFFIXES, find_audio, probe
from mlsp.audio.windows import tiles
from mlsp.data.annotation_files import read_annotations, recognise
from mlsp.data.dataset import Dataset
from mlsp.data.event_tables import NOTHING, lies_in, table_events
from mlsp.data.events import Event, boxes_of_events
from mlsp.data.keys import FILE
from mlsp.data.label_set import read_term
from mlsp.data.load import has_label_file, load_dataset
from mlsp.data.names import name_key
from mlsp.data.noted_examples import MOST_OF_EACH, Example
from mlsp.data.problems import Problems
from mlsp.data.table import TABLE_SUFFIXES, Table, read_table
from mlsp.data.verdicts import verdict_column
from mlsp.inference.descriptions import Describer

log = logging.getLogger("mlsp")

_UNNAMED = "example"
Source = PathLike | pd.DataFrame | Dataset


class Sought(NamedTuple):
    """One sound's name, its examples, and what is known not to be it."""

    name: str
    right: list[Event]
    wrong: list[Event]

    def examples(self) -> list[Example]:
        """The first few, for the review page."""
        return [Example(str(e.file.absolute()), e.start, e.end) for e in self.right[:MOST_OF_EACH]]

    def summary(self) -> str:
        wrong = f", {len(self.wrong):,} wrong" if self.wrong else ""
        return f"{self.name} ({counted(len(self.right), 'example')}{wrong})"


class Given(NamedTuple):
    """Marked sounds, and the tables that they were read from."""

    events: list[Event]
    tables: list[Path]


def read_examples(examples: Source | Iterable[PathLike]) -> Given:
    """Clips that no label or folder names are one sound, named after the first of the paths."""
    problems, events, tables = Problems(), [], []
    if isinstance(examples, Dataset):
        return _from_dataset(examples)
    if isinstance(examples, pd.DataFrame):
        events = _named(table_events(_as_table(examples, problems)).rows(), _UNNAMED)
    elif not (paths := path_list(examples)):
        raise MlspError("Name the examples: a clip, a folder of clips, or a table of boxes.")
    else:
        for path in paths:
            stamp(path)  # Refuses what is not there.
            given = _read(path, problems)
            name = path.resolve().name if path.is_dir() else paths[0].stem
            events += _named(given.events, path_text(name))
            tables += given.tables
    problems.report()
    return Given(events, tables)


def _named(events: list[Event], name: str) -> list[Event]:
    """If none of the events names a sound, all that are not marked wrong get this name."""
    if any(event.label not in ("", NOTHING) for event in events):
        return events
    name = name if read_term(name)[0] in ("present", "unidentified") else _UNNAMED
    return [event._replace(label=event.label or name) for event in events]


def read_verdicts_on(
    examples: list[Event], verdicts: PathLike | Iterable[PathLike] | pd.DataFrame
) -> Given:
    """What a reviewer has marked of the examples' sounds, in tables such as a search writes."""
    problems, events = Problems(), []
    paths = [] if isinstance(verdicts, pd.DataFrame) else path_list(verdicts)
    tables = [read_table(path, FILE, problems) for path in paths]
    if isinstance(verdicts, pd.DataFrame):
        tables.append(_as_table(verdicts, problems))
    names = {name_key(sought.name): sought.name for sought in sought_sounds(examples, ())}
    for table in tables:
        rows = table_events(table).rows() if verdict_column(table) is not None else []
        problems.raise_errors()  # Rows with no verdict are the rule here, and need no warning.
        if not rows:
            raise MlspError(
                f"{table.path} has no verdicts. Write yes or no in a column named Valid."
            )
        if len(names) == 1:  # Its name may then go without saying.
            rows = _named(rows, *names.values())
        own = [row for row in rows if _is_about(row.label, names)]
        if not own:
            raise MlspError(
                f"{table.path}: no verdict is about {some(names.values())}. "
                "Its column named species must hold the examples' names."
            )
        events += own
    return Given(events, paths)


def _is_about(label: str, names: Collection[str]) -> bool:
    if label == NOTHING:
        return len(names) == 1
    return name_key(label.removeprefix("not ")) in names


def _as_table(frame: pd.DataFrame, problems: Problems) -> Table:
    cells = frame.astype("string").fillna("").to_numpy().tolist()
    lines = list(range(len(frame)))
    table = Table(Path("The DataFrame"), list(map(str, frame.columns)), cells, lines, ",", problems)
    if table.find(*FILE) is None:
        raise MlspError("The DataFrame has no column named file.")
    return table


def sought_sounds(events: Iterable[Event], only: Sequence[str]) -> list[Sought]:
    """``noise`` is wrong for every sound, and ``not Wren`` for one. A doubt is neither."""
    right: dict[str, Sought] = {}
    wrong: list[tuple[str, Event]] = []
    for event in (event for event in events if event.sure and event.label):
        meaning, name = read_term(event.label)
        if meaning in ("absent", "nothing"):
            wrong.append((name_key(name), event))
        elif meaning != "maybe":
            right.setdefault(name_key(event.label), Sought(event.label, [], [])).right.append(event)
    for key, sought in right.items():
        sought.wrong.extend(event for name, event in wrong if name in (key, ""))
    if not right:
        raise MlspError("There is no example of any sound: all are empty, doubted or marked wrong.")
    if missing := [name for name in only if name_key(name) not in right]:
        names = some(sought.name for sought in right.values())
        raise MlspError(f"There is no example of {some(missing)}. There are some of {names}.")
    return [right[key] for key in dict.fromkeys(map(name_key, only)) or right]


def example_windows(event: Event, seconds: float) -> list[Clip]:
    """A short box is heard with what surrounds it, and a long one is cut as a scan cuts a file."""
    info = probe(event.file)
    channels = (event.channel,) if 0 < event.channel <= info.channels else None
    clip, rate = Clip(event.file, event.start, event.end, channels=channels), info.sample_rate
    if clip.seconds < seconds:
        return [clip.around((event.start + event.end) / 2, seconds)]
    return [clip.excerpt(*span) for span in tiles(*clip.span(), rate, seconds)]


def example_records(event: Event, window: Clip, describer: Describer) -> np.ndarray:
    """The window's sounds that lie in the event's box, or failing that, reach into it."""
    clip = Clip.from_samples(window.raw(), window.native_rate)
    sounds = describer.sounds(clip)
    box = boxes_of_events([event]) - np.array([window.start, window.start, 0, 0])
    is_inside = lies_in(sounds.boxes, box)[:, 0]
    reaches = (sounds.boxes[:, 0] < box[0, 1]) & (sounds.boxes[:, 1] > box[0, 0])
    return describer.records(clip, sounds.take(is_inside if is_inside.any() else reaches))


def _read(path: Path, problems: Problems) -> Given:
    if has_label_file(path):
        return _from_dataset(load_dataset(path))
    if path.is_dir():
        return _folder(path, problems)
    if path.suffix.lower() not in AUDIO_SUFFIXES and recognise(path):
        return _annotated(path.parent, find_audio(path.parent)[0], problems, path)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return Given([_whole(path, "")], [])
    if (table := read_table(path, FILE, problems)).find("labels") is not None:
        return _from_dataset(load_dataset(path))
    return Given(table_events(table).rows(), [path])


def _folder(folder: Path, problems: Problems) -> Given:
    audio, passed_over = find_audio(folder)
    problems.warnings += filter(None, [passed_over])
    if not audio:
        raise MlspError(f"{folder} holds no audio files ({some(AUDIO_SUFFIXES, 5)}).")
    if (marked := _annotated(folder, audio, problems)).tables:
        return marked
    events = []
    for path in audio:
        top, *below = path.relative_to(folder).parts
        name = path_text(top if below else folder.resolve().name)
        with problems.collect():
            events.append(_whole(path, re.sub(r"^-(?=.)", "not ", name)))
    return Given(events, [])


def _annotated(
    folder: Path, audio: list[Path], problems: Problems, only: Path | None = None
) -> Given:
    found = read_annotations(folder, audio, problems, only)
    if found.unchecked and not found.tables:
        raise MlspError(
            f"{found.unchecked[0]} holds a model's own unchecked guesses. Correct it and save it, "
            "or if it is right as it is, run mlsp accept on it."
        )
    if only and not found.events.checked:
        problems.raise_errors()
        raise MlspError(f"{only}: there is no audio for it in its folder, or below.")
    rows = [row for row in found.events.rows() if 0 <= row.start < probe(row.file).seconds]
    return Given(rows, found.tables)


def _from_dataset(dataset: Dataset) -> Given:
    labels, events = dataset.all_labels(), []
    items, is_present = dataset.items_of(labels.index), labels.fillna(False).to_numpy(bool)
    is_known = labels.notna().to_numpy().all(axis=1)
    for item, present, known in zip(items, is_present, is_known, strict=True):
        if (clip := item.audio).path is None:
            raise MlspError(f"Examples must be in files, and {item.id} is in memory.")
        names = list(labels.columns[present]) or ([NOTHING] if known else [])
        events += [Event(clip.path, clip.start, clip.start + clip.seconds, name) for name in names]
    return Given(events, dataset.read_from)


def _whole(path: Path, label: str) -> Event:
    return Event(path, 0, probe(path).seconds, label)
