"""Thresholds for a wanted precision, from a reviewer's verdicts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing import choices
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, counted
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp.data.calibrations import NOT_REACHED
from mlsp.data.outputs import CALIBRATION, check_outputs, write_table
from mlsp.results.detections import Detections
from mlsp.results.reviewed import (
    RIGHT,
    Reviewed,
    Verdicts,
    read_verdict_files,
    usual_verdict_file,
    verdict_files,
)
from mlsp.scoring.calibration import Judged, Precisions, fit_curves, precisions
from mlsp.scoring.positions import score_positions

CALIBRATED, TOO_FEW, TOO_RARE = "calibrated", "too few verdicts", "too few detections"
_FEWEST_VERDICTS = 10
_MARGIN = 0.1  # There are enough verdicts once the interval reaches no further below the estimate.
_MOST_EXCESS = 2  # An estimate just short of what is wanted would ask for endless verdicts.
_COLUMNS = (
    "species",
    "status",
    "threshold",
    "threshold_low",
    "threshold_high",
    "precision",
    "precision_low",
    "precision_high",
    "kept",
    "detections",
    "sampled",
    "right",
    "more",
)


class SpeciesCurves(NamedTuple):
    """One species' ``curve`` at each threshold, and its sample's ``score`` and ``is_right``."""

    curve: pd.DataFrame
    sample: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Shown):
    """``table`` has a row for each species, and ``curves`` those that had enough verdicts."""

    table: pd.DataFrame
    curves: dict[str, SpeciesCurves]
    precision: float
    notes: list[str]
    read: list[Path]

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.read

    def headline(self) -> str:
        statuses = self.table["status"][self.table["threshold"].notna()]
        rough = (statuses != CALIBRATED).sum()
        return (
            f"{len(statuses):,} of {len(self.table):,} species have a threshold for a precision "
            f"of {self.precision:g}."
        ) + (f" For {rough:,} it is rough, so read its interval." if rough else "")

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return self.headline(), [self.table]


def calibrate(
    detections: PathLike,
    verdicts: Verdicts = None,
    output: PathLike | None = None,
    *,
    precision: float = choices.WANTED_PRECISION,
    record: PathLike | None = None,
    force: bool = False,
) -> Calibration:
    """Find each species' threshold for a wanted precision, from verdicts on a sample.

    Only the review page's sample, and verdicts typed in a ``Valid`` column, shape the curve. Those
    from other queues, or on another model's scores, speak for their own rows. Unsure is not right.

    Parameters
    ----------
    detections : path
        The table that was reviewed.
    verdicts : path or paths, optional
        By default, ``verdicts.csv`` beside the table.
    output : path, optional
        Where to write the thresholds, for ``scan`` and ``summarize``.
    precision : float
        The share of the detections that should be right, between 0 and 1.
    record : path, optional
        The scan's record, if it is not beside the table.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.

    Returns
    -------
    Calibration
        ``table`` has each species' ``threshold`` and the ``precision`` at it, both with 95%
        intervals, a ``status``, and about how many ``more`` verdicts would do.

    Examples
    --------
    >>> rows = pd.DataFrame({"file": "dawn.wav", "start": range(0, 500, 5), "species": "Wren"})
    >>> rows = rows.assign(end=rows["start"] + 5, score=np.linspace(0.01, 1, 100))
    >>> rows.to_csv("found.csv", index=False)
    >>> rows.assign(Valid=rows["score"] > 0.5).to_csv("checked.csv", index=False)
    >>> mlsp.calibrate("found.csv", "checked.csv").table[["status", "threshold"]].round(1)
           status  threshold
    0  calibrated        0.5
    """
    if not 0 < precision < 1:
        raise MlspError(f"precision must be between 0 and 1, such as 0.9, not {precision:g}.")
    found = Detections(detections, record=record)
    found.refuse_if_empty()
    paths = verdict_files(found.path, verdicts)
    check_outputs({CALIBRATION: output}, [*found.inputs(), *paths], force=force)
    reviewed = Reviewed(found, read_verdict_files(paths))
    is_sampled, is_offered = np.zeros((2, len(found)), bool)
    is_sampled[reviewed.chosen_by(choices.SAMPLE_QUEUE, "")] = True
    is_offered[list(reviewed.offered_by)] = True
    is_right = reviewed.outcome == RIGHT
    judged = Judged(reviewed.is_direct, is_right, is_sampled, is_offered & ~is_sampled)
    if not reviewed.by_row:
        where = " or ".join(map(str, paths or [usual_verdict_file(found.path)]))
        raise MlspError(
            f"There is no verdict on {found.path} in {where}. "
            f"Run: mlsp review {found.path} --queue sample"
        )

    def of_species(rows: np.ndarray) -> tuple[dict[str, object], SpeciesCurves | None]:
        return _species(found.score[rows], Judged._make(flags[rows] for flags in judged), precision)

    originals = found.best_first[~found.is_in_a_copy()[found.best_first]]
    with workers():
        fitted = parallel_map(of_species, found.by_species(originals), "Calibrating")
    by_name = dict(zip(found.species, fitted, strict=True))
    lines = [{"species": name, **line} for name, (line, _) in by_name.items()]
    curves = {name: own for name, (_, own) in by_name.items() if own}
    table = pd.DataFrame(lines, columns=_COLUMNS).astype({"kept": "Int64"})
    if any(found.common_names):
        table.insert(1, "common_name", found.common_names)
    if output is not None:
        rounded = table.round({name: 4 for name in _COLUMNS if name.startswith("precision")})
        digest = found.record.scores_digest if found.record else "of no scan"
        write_table(
            CALIBRATION, rounded.assign(wanted=precision, scores=digest), output, force=force
        )
    notes = _notes(reviewed, table)
    return Calibration(table, curves, precision, notes, [*found.inputs(), *paths])


def _species(
    scores: np.ndarray, judged: Judged, wanted: float
) -> tuple[dict[str, object], SpeciesCurves | None]:
    """One species' line of the table, from all its rows, best first."""
    if (judged.is_sampled | judged.is_beside).all():  # However they were chosen, they are all.
        judged = judged._replace(is_sampled=judged.is_known, is_beside=~judged.is_known)
    is_known, is_right, is_sampled, _ = judged
    sampled, left = int(is_sampled.sum()), int((~is_known).sum())
    line: dict[str, object] = {
        "status": TOO_FEW if left else TOO_RARE,
        "detections": len(scores),
        "sampled": sampled,
        "right": int(is_right[is_sampled].sum()),
        "more": min(choices.SAMPLE_OF_EACH - sampled, left),
    }
    if sampled < _FEWEST_VERDICTS:
        return line, None
    random, positions = np.random.default_rng(0), score_positions(scores)
    curves = fit_curves(positions[is_sampled], is_right[is_sampled], random)
    found = precisions(scores, curves, judged, random)
    curve = _curve(found, curves.chances(positions[found.counts - 1]))
    reaching = curve[curve["precision"] >= wanted]
    if len(reaching):
        chosen = reaching.iloc[-1]
        line |= {name: chosen[name] for name in _COLUMNS if name in chosen}
        line |= {"kept": int(chosen["kept"]), **_threshold_interval(found, wanted)}
        excess = (chosen["precision"] - chosen["precision_low"]) / _MARGIN
        is_telling = scores >= chosen["threshold"]
    else:
        high, best = curve[["precision_high", "precision"]].to_numpy()[curve["precision"].argmax()]
        excess = min((high - best) / (wanted - best), _MOST_EXCESS)
        is_telling = positions >= 0.5
    if excess <= 1:
        line |= {"status": CALIBRATED if len(reaching) else NOT_REACHED, "more": 0}
    else:
        more = min(_more_verdicts(excess, is_sampled, is_telling, is_known), left)
        line |= {"status": TOO_FEW if more else TOO_RARE, "more": more}
    sample = pd.DataFrame({"score": scores[is_sampled], "is_right": is_right[is_sampled]})
    return line, SpeciesCurves(curve, sample)


def _more_verdicts(
    excess: float, is_sampled: np.ndarray, is_telling: np.ndarray, is_known: np.ndarray
) -> int:
    """How much further the sample must go, for an interval that is ``excess`` times too wide.

    It narrows as the root of the verdicts on the rows that tell, until those run out.
    """
    telling = max((is_sampled & is_telling).sum(), 1)
    lacking = min(telling * (excess**2 - 1), (is_telling & ~is_known).sum())
    return math.ceil(lacking * is_sampled.sum() / telling)


def _curve(found: Precisions, chances: np.ndarray) -> pd.DataFrame:
    precision_low, precision_high = found.interval()
    chance_low, chance_high = np.quantile(chances, [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {
            "threshold": found.thresholds,
            "kept": found.counts,
            "chance": chances.mean(axis=0),
            "chance_low": chance_low,
            "chance_high": chance_high,
            "precision": found.expected.mean(axis=0),
            "precision_low": precision_low,
            "precision_high": precision_high,
        }
    )


def _threshold_interval(found: Precisions, wanted: float) -> dict[str, float]:
    """From each draw's lowest threshold that is precise enough, or 1 if it has none."""
    lowest = np.where(found.expected >= wanted, found.thresholds, 1).min(axis=1)
    low, high = np.quantile(lowest, [0.025, 0.975])
    return {"threshold_low": low, "threshold_high": high}


def _notes(reviewed: Reviewed, table: pd.DataFrame) -> list[str]:
    notes = []
    if typed := len(reviewed.chosen_by("")):
        notes.append(
            f"{counted(typed, 'verdict')} from no queue must have been chosen by score alone, or "
            "at random, for these figures to hold."
        )
    if (others := int(reviewed.is_direct.sum() - table["sampled"].sum())) > 0:
        notes.append(
            f"These do not shape the curves: {counted(others, 'verdict')} from other queues, from "
            "a narrowed sample, or on another model's scores."
        )
    if (table["kept"] == table["detections"]).any():
        notes.append(
            "Where every detection is kept, a lower threshold may do. To find out, scan with a "
            "lower --min-score and review a sample of that."
        )
    if (table["status"] == TOO_RARE).any():
        notes.append(
            "Where there are too few detections, more verdicts would not help. For a surer "
            "threshold, scan more audio."
        )
    if lacking := int(table["more"].sum()):
        notes.append(
            f"The column more asks for about {counted(lacking, 'more verdict')}. Run: "
            f"mlsp review {reviewed.detections.path} --queue sample"
        )
    return notes
