"""The file that ``mlsp review`` adds verdicts to, and which of its rows still stand."""

from __future__ import annotations

import datetime
import functools
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from mlsp._plumbing.files import real_path
from mlsp.data import keys
from mlsp.data.events import ALL_CHANNELS
from mlsp.data.names import find_listed_file, name_key, portable_path, tidy
from mlsp.data.table import Table
from mlsp.data.verdicts import MEANINGS, SCORE, verdict_column
from mlsp.data.writing import without_apostrophe

Answer = Literal["right", "wrong", "unsure", "undone"]
_OWN_WORDS: tuple[Answer, ...] = ("right", "wrong", "unsure", "undone")
_BY_MEANING: dict[bool | None, Answer] = {True: "right", False: "wrong", None: "unsure"}
_TEXT_COLUMNS = ("instead", "reviewer", "time", "site", "queue", "audio", "common_name")
NAMED_INSTEAD = "instead"  # In place of a queue, for a species that the reviewer named.


class Verdict(NamedTuple):
    """One row. ``instead`` is the species that was heard in place of a wrong one.

    ``audio`` is a digest by which the file is known if it moves, and ``common_name`` what another
    model may call the species. ``source`` is the file and line.
    """

    file: Path
    start: float
    end: float
    species: str
    verdict: Answer
    instead: str = ""
    reviewer: str = ""
    time: str = ""
    score: float = math.nan
    low_hz: float = math.nan
    high_hz: float = math.nan
    channel: int = ALL_CHANNELS
    site: str = ""
    queue: str = ""
    audio: str = ""
    common_name: str = ""
    source: str = ""

    def when(self) -> datetime.datetime | None:
        """Its time, unless that is missing or has lost its zone."""
        try:
            time = datetime.datetime.fromisoformat(self.time)
        except ValueError:
            return None
        return time if time.tzinfo else None

    def subject(self) -> tuple[Path, int, float, float, str]:
        """What it is about."""
        span = round(self.start, 3), round(self.end, 3)
        return self.file, self.channel, *span, name_key(self.species)


LOG_COLUMNS = Verdict._fields[:-1]


def is_verdict_log(table: Table) -> bool:
    """Whether ``mlsp review`` began it, or it is in the same words and is no table of scores."""
    if all(table.find(name) is not None for name in ("verdict", "instead", "reviewer")):
        return True
    words = set(map(name_key, table.text(verdict_column(table))))
    has_spans = all(table.find(*names) is not None for names in (keys.START, keys.END))
    is_a_log = "undone" in words or (table.find(*SCORE) is None and words & {"right", "wrong"})
    return has_spans and bool(is_a_log)


def logged_verdicts(table: Table) -> list[Verdict]:
    """The rows that have a verdict, in order. Any table with a column such as ``Valid`` will do."""
    column = verdict_column(table)
    answers = [_answer(table, row, cell) for row, cell in enumerate(table.text(column))]
    table.keep([answer is not None for answer in answers])
    table.check_widths()
    spans = [table.required(*names) for names in (keys.START, keys.END)]
    starts, ends = (table.numbers(column).tolist() for column in spans)
    files, species = (_texts(table, table.required(*names)) for names in (keys.FILE, keys.SPECIES))
    folder = real_path(table.path).parent
    locate = functools.cache(lambda typed: _located(typed, folder))
    columns = {
        "file": map(locate, files),
        "start": starts,
        "end": ends,
        "species": map(tidy, species),
        "verdict": filter(None, answers),
        "score": table.numbers_if_any(*SCORE).tolist(),
        "low_hz": table.numbers_if_any(*keys.LOW_HZ).tolist(),
        "high_hz": table.numbers_if_any(*keys.HIGH_HZ).tolist(),
        "channel": np.nan_to_num(table.numbers_if_any("channel")).astype(int).tolist(),
        "source": [f"{table.path}, line {line}" for line in table.lines],
        **{name: _texts_if_any(table, name) for name in _TEXT_COLUMNS},
    }
    if not is_verdict_log(table):  # Its times are the recordings'.
        columns["time"] = [""] * len(files)
    for row, (file, name, start, end) in enumerate(zip(files, species, starts, ends, strict=True)):
        if not (file and name):
            table.error(row, f"the verdict names no {'species' if file else 'file'}")
        elif start < 0 or end <= start:
            table.error(row, f"{start:g} to {end:g} s is not a stretch of time")
    return list(map(Verdict._make, zip(*map(columns.__getitem__, Verdict._fields), strict=True)))


def standing(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """The last word on each detection, and a right verdict for each species named instead.

    ``undone`` takes back only its own reviewer's verdict, so another's may stand again.
    """
    by_reviewer: dict[object, Verdict] = {}
    for verdict in _by_time(verdicts):
        key = verdict.subject(), name_key(verdict.reviewer)
        by_reviewer.pop(key, None)
        if verdict.verdict != "undone":
            by_reviewer[key] = verdict
    last = {verdict.subject(): verdict for verdict in by_reviewer.values()}
    final: dict[object, Verdict] = {}
    for verdict in by_reviewer.values():
        if last[verdict.subject()] is verdict:
            final[verdict.subject()] = verdict
            for named in _named_instead(verdict):
                if final.get(named.subject(), verdict).verdict != "right":
                    final[named.subject()] = named
    return list(final.values())


def _by_time(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """A spreadsheet may have sorted the rows. One with no time stays after the row above it."""
    timed, seconds = [], -math.inf
    for verdict in verdicts:
        seconds = time.timestamp() if (time := verdict.when()) else seconds
        timed.append((seconds, verdict))
    return [verdict for _, verdict in sorted(timed, key=lambda pair: pair[0])]


def _named_instead(verdict: Verdict) -> list[Verdict]:
    if not (verdict.instead and verdict.verdict == "wrong"):
        return []
    other = verdict._replace(species=tidy(verdict.instead), instead="", common_name="")
    return [other._replace(verdict="right", queue=NAMED_INSTEAD, score=math.nan)]


def _answer(table: Table, row: int, cell: str) -> Answer | None:
    word = name_key(cell).removesuffix(".0")
    if word == "undone":
        return "undone"
    if word in MEANINGS:
        return _BY_MEANING[MEANINGS[word]] if word else None
    if any(own.startswith(word) for own in _OWN_WORDS) and table.rows[row][-1] == "":
        table.problems.warnings.append(
            f"{table.path}, line {table.lines[row]} is cut short, and is left out."
        )
    else:
        table.error(row, f"the verdict is {cell!r}, not right, wrong or unsure")
    return None


def _texts(table: Table, column: int | None) -> list[str]:
    return [without_apostrophe(cell) for cell in table.text(column)]


def _texts_if_any(table: Table, name: str) -> list[str]:
    """R saves an empty column as NA."""
    return ["" if cell == "NA" else cell for cell in _texts(table, table.find(name))]


def _located(typed: str, folder: Path) -> Path:
    """Where the file is, or else where it should be."""
    return Path(os.path.abspath(find_listed_file(folder, typed) or folder / portable_path(typed)))
