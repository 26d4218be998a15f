"""From stored scores to rows of detections."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp.data.annotation_files import BAND_COLUMNS, SCAN_COLUMNS
from mlsp.data.events import ALL_CHANNELS, Checked, Event, Events
from mlsp.inference.events import EventScorer
from mlsp.inference.pretrained import NetworkModel
from mlsp.inference.scorers import SpeciesScorer
from mlsp.inference.store import WindowStore
from mlsp.survey.calls import joined_calls
from mlsp.survey.files import SurveyFile, place_columns
from mlsp.survey.narrowing import Narrowing
from mlsp.survey.rows import Rows, ScoredPiece
from mlsp.survey.tally import Tally

_NOT_SCANNED = "unknown (not scanned)"
Seconds = tuple[float, float]


class DetectionReader:
    """Turns stored scores into rows of detections, tallying them on the way.

    ``damaged`` and ``unscanned`` gather each file's spans that could not be decoded or scored.
    """

    def __init__(
        self,
        narrowing: Narrowing,
        files: list[SurveyFile],
        scorer: SpeciesScorer,
        store: WindowStore,
        *,
        min_score: float | None,
        calibrated: np.ndarray | None,
        keep: bool,
        failed: set[str],
    ) -> None:
        self.narrowing, model = narrowing, narrowing.model
        thresholds = model.species["threshold"].to_numpy()
        self.model, self.species = model, model.species["species"].to_numpy(object)
        self.calibrated = np.full(len(thresholds), np.nan) if calibrated is None else calibrated
        if min_score:
            thresholds = np.full(len(thresholds), min_score)
        thresholds = np.where(np.isnan(self.calibrated), thresholds, self.calibrated)
        self.cutoffs = np.zeros(len(thresholds)) if min_score == 0 else thresholds
        self._is_trusted = np.isfinite(thresholds)
        # At a min_score of 0 everything is a row, but not everything is a detection.
        self.keeps_every_row = min_score == 0
        is_network, self.scorer = isinstance(model, NetworkModel), scorer
        self.common_names = model.species["name"].to_numpy(object)
        has_names = is_network and any(self.common_names)
        # Of a network's thousands of species, only those found or asked for are tabulated.
        unlisted = np.full(len(thresholds), not is_network)
        self.tally = Tally(
            list(self.species),
            thresholds,
            unlisted if narrowing.listed is None else narrowing.listed,
            dict(zip(self.species, self.common_names, strict=True)) if has_names else {},
        )
        bands = BAND_COLUMNS if isinstance(scorer, EventScorer) else ()
        self.columns = [*SCAN_COLUMNS, *bands, *place_columns(files)]
        if has_names:
            self.columns.append("common_name")
        self.store, self.failed, self.rows = store, failed, 0
        self.kept: list[pd.DataFrame] | None = [] if keep else None
        self.damaged: dict[str, list[Seconds]] = defaultdict(list)
        self.unscanned: dict[str, list[Seconds]] = defaultdict(list)

    def has_scores(self, file: SurveyFile) -> bool:
        """Whether any of a file was scored."""
        return file.name not in self.failed or any(map(self.store.holds, file.pieces()))

    def surveyed(self, file: SurveyFile) -> np.ndarray:
        """For each species, whether not finding it in a file says anything."""
        can_rule_out = self.model.can_rule_out(file.info.sample_rate)
        return np.asarray(self.narrowing.wanted(file) & can_rule_out & self._is_trusted)

    def frames(self, file: SurveyFile) -> Iterator[pd.DataFrame]:
        """A file's rows, piece by piece."""
        scored = self._scored(file)
        if isinstance(self.scorer, EventScorer):
            found = joined_calls(scored, self.cutoffs)
        else:
            found = (part.rows() for part in scored)
        for rows in found:
            if len(rows.species):
                self.tally.add_calls(file, rows)
                frame = self._frame(file, rows)
                self.rows += len(frame)
                if self.kept is not None:
                    self.kept.append(frame)
                yield frame

    def _scored(self, file: SurveyFile) -> Iterator[ScoredPiece]:
        wanted = self.narrowing.wanted(file)
        sought, surveyed = wanted & self.model.can_find(file.info.sample_rate), self.surveyed(file)
        for piece in file.pieces():
            if (stored := self.store.read(piece)) is None:
                if file.name not in self.failed:
                    raise MlspError(f"{self.store.path} changed during the scan. Run it again.")
                self.unscanned[file.name].append(piece.seconds())
                continue
            if spans := stored.damaged():
                self.damaged[file.name] += spans
            scores = self.scorer.scores(stored.values, len(stored.windows))
            self.tally.add(file, piece, stored._replace(values=scores), sought, surveyed)
            is_row = (scores >= self.cutoffs) & (wanted if self.keeps_every_row else sought)
            yield ScoredPiece(piece, stored.values, scores, is_row)

    def events(self, file: SurveyFile, frames: Iterable[pd.DataFrame]) -> Iterator[Events]:
        """A file's ``frames`` as events, and then a box on any part of it that was not scanned."""
        channel = file.listening.channel if file.info.channels > 1 else None
        whole_band = Event(
            file.path,
            start=0,
            end=0,
            label=_NOT_SCANNED,
            source=self.model.name,
            channel=channel or ALL_CHANNELS,
            low_hz=0,
            high_hz=file.info.sample_rate / 2,
            score=0,
        )
        checked = [Checked(file.path, 0, file.info.seconds)]
        for frame in frames:
            rows = frame.rename(columns={"species": "label"}).filter(Event._fields[1:])
            found = (whole_band._replace(**row) for row in rows.to_dict("records"))  # type: ignore[arg-type]
            yield Events.of(found, checked)
        gaps = self.unscanned.get(file.name, [])
        yield Events.of((whole_band._replace(start=start, end=end) for start, end in gaps), checked)

    def detections(self) -> pd.DataFrame | None:
        """All the rows so far, if they were kept."""
        if not self.kept:
            return None if self.kept is None else pd.DataFrame(columns=self.columns)
        return pd.concat(self.kept, ignore_index=True)

    def _frame(self, file: SurveyFile, rows: Rows) -> pd.DataFrame:
        cells = {
            "file": file.name,
            "start": rows.start,
            "end": rows.end,
            "species": self.species[rows.species],
            "score": rows.score,
            "low_hz": rows.low_hz,
            "high_hz": rows.high_hz,
            "common_name": self.common_names[rows.species],
            "site": file.site,
            "time": file.time_texts(rows.start),
        }
        return pd.DataFrame({column: cells[column] for column in self.columns})
