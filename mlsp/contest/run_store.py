"""Past experiments on disk: a numbered folder each, with its record and out-of-fold scores."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from mlsp._plumbing import cache
from mlsp._plumbing.choices import RUNS_FOLDER, RUNS_VARIABLE
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, atomic, file_digest, write_text
from mlsp.contest.records import Asked, record_of, record_text
from mlsp.data.text import read_text
from mlsp.evaluation.cv import CrossValidation
from mlsp.scoring.evaluation import OutOfFold
from mlsp.scoring.metrics.base import Metric

log = logging.getLogger("mlsp")

_RECORD, _ARRAYS = "record.json", "out-of-fold.npz"
_UNKNOWN = -1


class Summary(BaseModel):
    """What a list of runs shows. Equal ``truth`` and ``split`` mean equal labels and folds."""

    time: str
    data: str
    recipe: str
    features: list[str]
    recordings: int
    folds: int
    group_by: str
    truth: str
    split: str
    metric: str
    scores: dict[str, float | None]
    window_shift: float
    submission: str = ""
    sha256: str = ""


class Submitted(NamedTuple):
    """A run's submission, its scores before any thresholds, and what it calls each species."""

    path: Path | None
    scores: pd.DataFrame
    species: list[str]


@dataclass(frozen=True)
class Run:
    """One numbered folder."""

    folder: Path
    summary: Summary

    @property
    def number(self) -> int:
        return int(self.folder.name)

    def out_of_fold(self, metric: Metric) -> OutOfFold:
        saved = self._arrays(
            "ids", "species", "truth", "scores", "groups", "folds", "is_soundscape"
        )
        ids, species, marks, scores, groups, folds, is_soundscape = saved
        truth = pd.DataFrame(marks == 1, pd.Index(ids, name="id"), species)
        return OutOfFold(
            truth.astype("boolean").mask(marks == _UNKNOWN),
            pd.DataFrame(scores, truth.index, species),
            groups if len(groups) else None,
            pd.Series(folds, truth.index),
            is_soundscape,
            metric=metric,
            window_shift=self.summary.window_shift,
        )

    def submitted(self) -> Submitted:
        ids, species, scores, named = self._arrays("test_ids", "species", "test_scores", "named")
        return Submitted(None, pd.DataFrame(scores, ids, species), named.tolist())

    def _arrays(self, *names: str) -> list[np.ndarray]:
        try:
            with np.load(self.folder / _ARRAYS) as saved:
                return [saved[name] for name in names]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise MlspError(f"{self.folder / _ARRAYS} cannot be read: {error}.") from None


def runs_folder(named: PathLike | None) -> Path:
    """The same that the commands use."""
    return Path(named or os.environ.get(RUNS_VARIABLE) or RUNS_FOLDER)


def keep_run(result: CrossValidation, folder: PathLike | None = None) -> int:
    """Keep a cross-validation's record and out-of-fold predictions, as ``mlsp cv`` does.

    Parameters
    ----------
    result : CrossValidation
        What ``cross_validate`` returned.
    folder : path, optional
        The folder of runs. By default, ``MLSP_RUNS``, or else ``mlsp-runs``.

    Returns
    -------
    int
        Its number, for ``runs`` and ``compare_runs``.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.keep_run(mlsp.cross_validate(data, "frequency-order"))
    1
    """
    return _write(result, runs_folder(folder), None, None)


def try_to_keep(
    result: CrossValidation,
    folder: Path,
    submitted: Submitted | None = None,
    asked: Asked | None = None,
) -> int | None:
    """For a command whose own work is done, and must not fail in a folder that is read-only."""
    try:
        return _write(result, folder, submitted, asked)
    except MlspError as error:
        log.warning("%s Name another folder with --runs.", error)
        return None


def _write(
    result: CrossValidation, folder: Path, submitted: Submitted | None, asked: Asked | None
) -> int:
    """The record goes last, so a folder that has one is whole."""
    ids, species = (np.array(axis, str) for axis in result.truth.axes)
    marks = result.truth.astype("Int8").to_numpy(np.int8, na_value=_UNKNOWN)
    folds = pd.factorize(result.folds)[0]
    arrays: dict[str, Any] = {
        "ids": ids,
        "species": species,
        "truth": marks,
        "scores": result.predictions.to_numpy(),
        "groups": np.zeros(0) if result.groups is None else result.groups,
        "folds": folds,
        "is_soundscape": result.is_soundscape,
    }
    summary = Summary(
        time=datetime.now().isoformat(" ", "minutes"),
        data=result.dataset.path.resolve().name,
        recipe=result.recipe.name,
        features=list(result.recipe.features),
        recordings=len(ids),
        folds=result.folds.nunique(),
        group_by=result.group_by,
        truth=cache.digest(ids, species, marks),
        split=cache.digest(folds),
        metric=result.metric.name,
        window_shift=result.window_shift,
        scores={name: None if np.isnan(value) else value for name, value in result.scores.items()},
    )
    if submitted:
        arrays["test_ids"] = np.array(submitted.scores.index, str)
        arrays["test_scores"] = submitted.scores.to_numpy(float)
        arrays["named"] = np.array(submitted.species, str)
    if submitted and submitted.path:
        summary.submission, summary.sha256 = submitted.path.name, file_digest(submitted.path)
    own = _new_folder(folder)
    with atomic(own / _ARRAYS) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)
    record = record_of(result.dataset, result.recipe, own) | {"run": summary.model_dump()}
    record |= asked.recorded(own) if asked else {}
    write_text(own / _RECORD, record_text(record))
    return int(own.name)


def read_runs(folder: PathLike) -> list[Run]:
    """Every whole run, the oldest first."""
    found = []
    for own in _numbered(Path(folder)):
        if (own / _RECORD).exists():
            try:
                summary = json.loads(read_text(own / _RECORD))["run"]
                found.append(Run(own, Summary.model_validate(summary)))
            except (MlspError, ValidationError, ValueError, LookupError, TypeError):
                log.warning("%s is not a run's record, and is left out.", own / _RECORD)
    return found


def run_of_submission(path: Path, runs: list[Run]) -> Run | None:
    """The latest that wrote a file with this content, wherever it is now."""
    digest = file_digest(path)
    same = [run for run in runs if run.summary.sha256 == digest]
    # Placeholders for an empty test are all alike, so the name tells them apart.
    return max(
        same, key=lambda run: (run.summary.submission == path.name, run.number), default=None
    )


def _numbered(folder: Path) -> Iterator[Path]:
    children = folder.iterdir() if folder.is_dir() else ()
    numbered = (path for path in children if path.name.isascii() and path.name.isdecimal())
    return iter(sorted(numbered, key=lambda path: int(path.name)))


def _new_folder(folder: Path) -> Path:
    """Making it claims its number, also against a run that ends at the same moment."""
    last = max((int(path.name) for path in _numbered(folder)), default=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(last + 1):
            with contextlib.suppress(FileExistsError):
                (folder / str(number)).mkdir()
                break
    except OSError as error:
        raise MlspError(f"Cannot keep a run in {folder}: {error.strerror}.") from error
    return folder / str(number)
