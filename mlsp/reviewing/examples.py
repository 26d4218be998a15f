"""What a species is known to sound like, to set beside its detections."""

from __future__ import annotations

import logging
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from mlsp._plumbing.errors import some
from mlsp._plumbing.files import PathLike, real_path
from mlsp.data.events import ALL_CHANNELS
from mlsp.data.names import name_key
from mlsp.data.noted_examples import Example, noted_examples
from mlsp.results.detections import Detections
from mlsp.reviewing.clips import Shown, example_clip
from mlsp.reviewing.desk import Desk

log = logging.getLogger("mlsp")


class _Option(NamedTuple):
    title: str
    example: Example
    channel: int = ALL_CHANNELS


class Examples:
    """Those that were named, or else the model's or the search's. Confirmed rows come after."""

    def __init__(self, desk: Desk, named: PathLike | None) -> None:
        self.desk, found = desk, desk.found
        if named is None:
            self._title = "From training" if found.record else "As searched for"
            owner = found.record.detector_digest if found.record else real_path(found.path)
            examples = noted_examples(owner)
        else:
            self._title, examples = "As given", _read(named)
        self._by_name = {name_key(name): own for name, own in examples.items()}
        if named is not None and not any(map(self._given, range(len(found.species)))):
            log.warning("%s has no example of %s.", named, some(found.species))

    def shown(self, row: int, number: int) -> Shown:
        """One of the examples of a row's species, or nothing if there are none."""
        found = self.desk.found
        kind = found.kind[row]
        options = [_Option(self._title, e) for e in self._given(kind) if Path(e.file).is_file()]
        options += [_confirmed(found, r) for r in self.desk.confirmed_rows(kind)[:5] if r != row]
        if not options:
            return {}
        title, (file, start, end), channel = options[number % len(options)]
        about = {"title": title, "file": Path(file).name, "number": number % len(options) + 1}
        return example_clip(Path(file), start, end, channel) | about | {"count": len(options)}

    def _given(self, kind: int) -> list[Example]:
        names = self.desk.found.species[kind], self.desk.found.common_names[kind]
        return next(filter(None, (self._by_name.get(name_key(name)) for name in names)), [])[:20]


def _confirmed(found: Detections, row: int) -> _Option:
    example = Example(str(found.audio(found.file[row])), found.start[row], found.end[row])
    return _Option("Confirmed earlier", example, found.channel)


def _read(named: PathLike) -> dict[str, list[Example]]:
    from mlsp.survey.examples import read_examples  # Slow to import, and seldom needed.

    examples = defaultdict(list)
    for event in read_examples(named).events:
        if event.sure:
            examples[event.label].append(Example(str(event.file), event.start, event.end))
    return examples
