"""From saved scores to rows of detections."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import pandas as pd

from mlsp.errors import MlspError
from mlsp.survey.checkpoints import Checkpoints
from mlsp.survey.model import TrainedModel
from mlsp.survey.plan import Piece, Source
from mlsp.survey.tally import Tally


class DetectionReader:
    """Turns saved scores into rows of detections, tallying them on the way."""

    def __init__(
        self, model: TrainedModel, sources: list[Source], saved: Checkpoints,
        min_score: float | None, keep: bool, failed: set[str],
    ) -> None:  # fmt: skip
        thresholds = model.species["threshold"].to_numpy()
        self.species = model.species["species"].to_numpy(object)
        self.cutoffs = thresholds if min_score is None else np.full(len(thresholds), min_score)
        # At a min_score of 0 everything is a row, but not everything is a detection.
        self.tally = Tally(list(self.species), self.cutoffs if min_score else thresholds)
        self.columns = ["file", "start", "end", "species", "score"]
        self.columns += ["site"] * any(source.site for source in sources)
        self.columns += ["time"] * any(source.clock for source in sources)
        self.saved, self.failed, self.rows = saved, failed, 0
        self.kept: list[pd.DataFrame] | None = [] if keep else None

    def frames(self, source: Source) -> Iterator[pd.DataFrame]:
        """A file's rows, piece by piece."""
        for piece in source.pieces():
            if (scores := self.saved.read(piece)) is None:
                if source.name in self.failed:
                    continue
                raise MlspError(f"{self.saved.folder} changed during the scan. Run it again.")
            self.tally.add(piece, scores)
            if (scores >= self.cutoffs).any():
                frame = self._frame(piece, scores)
                self.rows += len(frame)
                if self.kept is not None:
                    self.kept.append(frame)
                yield frame

    def detections(self) -> pd.DataFrame | None:
        """All the rows so far, if they were kept."""
        if not self.kept:
            return None if self.kept is None else pd.DataFrame(columns=self.columns)
        return pd.concat(self.kept, ignore_index=True)

    def _frame(self, piece: Piece, scores: np.ndarray) -> pd.DataFrame:
        source = piece.source
        starts, ends = (np.round(samples / source.info.sample_rate, 6) for samples in piece.spans())
        rows, columns = np.nonzero(scores >= self.cutoffs)
        times = [source.clock and source.clock + timedelta(seconds=start) for start in starts]
        texts = np.array(
            [time and time.isoformat(timespec="milliseconds") for time in times], object
        )
        cells = {
            "file": source.name, "start": starts[rows], "end": ends[rows],
            "species": self.species[columns], "score": scores[rows, columns],
            "site": source.site, "time": texts[rows],
        }  # fmt: skip
        return pd.DataFrame({column: cells[column] for column in self.columns})
