"""All that the server knows and does, apart from HTTP. Any number of tabs may share it."""

from __future__ import annotations

import datetime
import math
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import cachetools
import numpy as np
from pydantic import BaseModel, Field

from mlsp._plumbing import cache, choices
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import path_from, real_path, stamp
from mlsp.data.calibrations import usual_calibration_file
from mlsp.data.names import name_key, tidy
from mlsp.data.verdict_log import Answer, Verdict
from mlsp.results.detections import Detections
from mlsp.results.queues import Choice, Queue, make_queue
from mlsp.results.reviewed import Reviewed, read_verdict_tables
from mlsp.reviewing.verdict_file import VerdictFile

_QUEUES_KEPT = 3
_TICK = datetime.timedelta(milliseconds=1)
Json = dict[str, Any]


class Said(BaseModel):
    """A verdict, as the page sends it. It may count ``only_if`` the row's is still as it was."""

    row: int
    verdict: Answer
    instead: Annotated[str, Field(max_length=200)] = ""
    only_if: str | None = None


class Desk:
    """New verdicts go in the first of the ``paths``.

    ``identity`` tells this table from any other that an old tab may have been opened on.
    """

    def __init__(self, found: Detections, paths: list[Path], reviewer: str, first: Choice) -> None:
        self.found, self.paths, self.reviewer, self.first = found, paths, reviewer, first
        self.identity = cache.digest(
            real_path(found.path), stamp(found.path), real_path(paths[0]), reviewer, found.channel
        )
        self._lock = threading.Lock()
        self._read()
        self._queue(first)

    def overview(self) -> Json:
        """What the page needs once."""
        found, record = self.found, self.found.record
        names = dict.fromkeys([*found.species, *(record.thresholds if record else ())], "")
        with self._lock:
            self._catch_up()
            names = {verdict.species: "" for _, verdict in self.reviewed.confirmed()} | names
        counts = np.bincount(found.kind).tolist()
        days = [day for day in found.rows["date"].cat.categories if day]
        return {
            "identity": self.identity,
            "table": str(found.path),
            "verdicts": str(self.paths[0]),
            "reviewer": self.reviewer,
            "channel": found.channel,
            "species": list(zip(found.species, found.common_names, counts, strict=True)),
            "names": list((names | found.names).items()),
            "sites": [site for site in found.sites if site],
            "days": days[:1] + days[-1:],
            "sizes": {"sample": "auto", "teach": choices.TEACHING_VERDICTS},
            "choice": {key: str(v) for key, v in asdict(self.first).items() if v is not None},
        }

    def step(
        self, choice: Choice, said: list[Said], again: list[int], skipped: list[int], count: int
    ) -> Json:
        """Save any verdicts, and offer the next rows, after those to be shown ``again``."""
        self.check_rows([*(each.row for each in said), *again, *skipped])
        with self._lock:
            self._catch_up()
            queue = self._queue(choice)
            overtaken = [each.row for each in said if self._is_overtaken(each)]
            if saved := [self._verdict(each, queue) for each in said if each.row not in overtaken]:
                self._save(saved)
            offer = queue.offer(count, set(skipped))
            rows = dict.fromkeys([*again, *offer.rows])
            return {
                "rows": [self._described(row) for row in rows],
                "overtaken": overtaken,
                "done": offer.done,
                "left": offer.left,
                "chosen": int(queue.is_chosen.sum()),
                "is_of_a_part": queue.name != choice.queue,
            }

    def confirmed_rows(self, kind: int) -> list[int]:
        """A species' rows that were marked right, best first."""
        with self._lock:
            rows = [row for row, said in self.reviewed.by_row.items() if said.verdict == "right"]
        own = (row for row in rows if self.found.kind[row] == kind)
        return sorted(own, key=lambda row: -self.found.score[row])

    def check_rows(self, rows: Sequence[int]) -> None:
        if not all(0 <= row < len(self.found) for row in rows):
            raise MlspError(f"{self.found.path} has no such row.")

    def _read(self) -> None:
        stamps = self._stamps()
        # The first file is read last, so that what is said now stands.
        paths = [*self.paths[1:], *filter(Path.exists, self.paths[:1])]
        tables = read_verdict_tables(paths)
        verdicts = [verdict for _, rows in tables for verdict in rows]
        own = next((table for table, _ in tables if table.path == self.paths[0]), None)
        self._file, self.reviewed = VerdictFile(self.paths[0], own), Reviewed(self.found, verdicts)
        times = filter(None, map(Verdict.when, verdicts))
        self._latest = max(times, default=datetime.datetime.fromtimestamp(0, datetime.UTC))
        self._queues = cachetools.LRUCache[Choice, Queue](_QUEUES_KEPT)
        self._seen = stamps

    def _stamps(self) -> list[tuple[int, int, int]]:
        paths = [*self.paths, usual_calibration_file(self.found.path)]
        return [stamp(path) if path.exists() else (0, 0, 0) for path in paths]

    def _catch_up(self) -> None:
        """Another server, an editor or ``calibrate`` may have written to the files."""
        if self._stamps() != self._seen:
            self._read()

    def _queue(self, choice: Choice) -> Queue:
        if choice not in self._queues:
            self._queues[choice] = make_queue(self.reviewed, choice)
        return self._queues[choice]

    def _is_overtaken(self, said: Said) -> bool:
        standing = self.reviewed.by_row.get(said.row)
        return said.only_if not in (None, standing.verdict if standing else "")

    def _now(self) -> str:
        """Later than any verdict so far, whatever the clocks say, as times decide which stands."""
        now = datetime.datetime.now().astimezone()
        self._latest = max(now, self._latest + _TICK).astimezone()
        return self._latest.isoformat(timespec="milliseconds")

    def _save(self, verdicts: list[Verdict]) -> None:
        written = self._file.append(
            [each._replace(file=self._as_logged(each.file)) for each in verdicts]
        )
        self.reviewed.add(verdicts)
        if (stamps := self._stamps())[0][0] == self._seen[0][0] + written:
            self._seen[0] = stamps[0]

    def _as_logged(self, audio: Path) -> Path:
        """From the verdicts' folder if the table's names are relative, so that all may move."""
        if Path(self.found.files[0]).is_absolute():
            return audio
        return path_from(self.paths[0], audio)

    def _verdict(self, said: Said, queue: Queue) -> Verdict:
        found, row = self.found, said.row
        species, instead = found.species[found.kind[row]], tidy(said.instead)
        if instead and (said.verdict != "wrong" or name_key(instead) == name_key(species)):
            raise MlspError(f"{instead!r} cannot stand in place of {species!r}.")
        return Verdict(
            file=found.audio(found.file[row]),
            start=float(found.start[row]),
            end=float(found.end[row]),
            species=species,
            verdict=said.verdict,
            instead=instead,
            reviewer=self.reviewer,
            time=self._now(),
            score=float(found.score[row]),
            low_hz=float(found.low_hz[row]),
            high_hz=float(found.high_hz[row]),
            channel=found.channel,
            site=found.sites[found.place[row]],
            # A change of mind leaves a detection in the sample that it was drawn for.
            queue=self.reviewed.offered_by.get(row, queue.name),
            audio=found.digest(found.file[row]),
            common_name=found.own_common_name(species),
        )

    def _described(self, row: int) -> Json:
        found, verdict = self.found, self.reviewed.by_row.get(row)
        date, minute = (found.rows[name].iloc[row] for name in ("date", "minute"))
        band = [float(found.low_hz[row]), float(found.high_hz[row])]
        return {
            "row": row,
            "kind": int(found.kind[row]),
            "file": found.files[found.file[row]],
            "site": found.sites[found.place[row]],
            "time": f"{date} {minute // 60:02}:{minute % 60:02}" if date and minute >= 0 else date,
            "start": found.start[row],
            "end": found.end[row],
            "score": found.score[row],
            "band": band if all(map(math.isfinite, band)) else None,
            "said": verdict and self._described_verdict(row, verdict),
        }

    def _described_verdict(self, row: int, verdict: Verdict) -> Json:
        """``is_own`` if a new verdict would take its place, so that undoing must say it again."""
        is_by_reviewer = name_key(verdict.reviewer) == name_key(self.reviewer)
        return {
            "verdict": verdict.verdict,
            "instead": verdict.instead,
            "reviewer": verdict.reviewer,
            "is_own": is_by_reviewer and bool(self.reviewed.is_direct[row]),
        }
