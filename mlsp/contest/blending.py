"""Averaging submissions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import Space, check_choice
from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike, file_digest
from mlsp._plumbing.state import FORMAT_VERSION
from mlsp.contest.blend_fitting import BlendFit
from mlsp.contest.records import check_free, write_with_record
from mlsp.data.same_ids import same_ids
from mlsp.data.submission import Submission, on_all_species, read_entry, read_submission
from mlsp.models.combining import blend_scores
from mlsp.recipes.files import relative_path
from mlsp.scoring.decisions import centred

_NEEDS = "A blend needs two or more files and, if any, a positive weight for each."


def blend(
    files: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    weights: Sequence[float] | BlendFit | None = None,
    space: Space = "linear",
    force: bool = False,
) -> pd.DataFrame:
    """Average submissions of the same recordings, in any forms.

    Parameters
    ----------
    files : sequence of paths
        Two or more submissions.
    output : path, optional
        The file to write, with a record beside it. By default, nothing is written.
    weights : sequence of float or BlendFit, optional
        Each file's share of the blend, above 0, or what ``fit_blend`` returned for these files,
        which brings its own ``space``. By default, equal.
    space : {"linear", "log"}
        Whether to average the scores, or their logarithms.
    force : bool
        Replace an existing submission.

    Returns
    -------
    pandas.DataFrame
        The blend, in the first file's form.

    Examples
    --------
    >>> pd.DataFrame({"id": ["x"], "Wren": [0.2]}).to_csv("a.csv", index=False)
    >>> pd.DataFrame({"id": ["x"], "Wren": [0.8]}).to_csv("b.csv", index=False)
    >>> mlsp.blend(["a.csv", "b.csv"], weights=[2, 1])
      id  Wren
    0  x   0.4
    """
    check_choice("space", space, Space)
    fit, given = (weights, None) if isinstance(weights, BlendFit) else (None, weights)
    shares, space = (np.array(fit.weights), fit.space) if fit else (_shares(given, files), space)
    if len(files) < 2 or len(shares) != len(files):
        given_text = f"{counted(len(shares), 'weight')} for {some(files)}"
        raise MlspError(f"{_NEEDS} This has {given_text}." if len(files) > 1 else _NEEDS)
    if output:
        check_free(Path(output), files, force)
    first = read_submission(files[0])
    if fit:
        mixed = _of_runs(fit, first, files)
    else:
        tables = on_all_species([first.scores, *(read_entry(file, first) for file in files[1:])])
        mixed = pd.DataFrame(
            blend_scores(np.array(tables), shares, space), tables[0].index, tables[0].columns
        )
    table = first.form.fill(mixed)
    if output:
        parts = [
            {"file": relative_path(file, Path(output).parent), "weight": share}
            | {"sha256": file_digest(Path(file))}
            for file, share in zip(files, shares, strict=True)
        ]
        record: dict[str, Any] = {"format_version": FORMAT_VERSION, "blend": parts, "space": space}
        if fit:
            record["held_out"] = {fit.metric.name: fit.held_out.value}
        if first.codes:
            record["class_codes"] = first.codes
        write_with_record(table, Path(output), record, force)
    return table


def _shares(weights: Sequence[float] | None, files: Sequence[PathLike]) -> np.ndarray:
    shares = (
        np.ones(len(files)) if weights is None or not len(weights) else np.array(weights, float)
    )
    if not (np.isfinite(shares) & (shares > 0)).all():
        raise MlspError(_NEEDS)
    return shares


def _of_runs(fit: BlendFit, first: Submission, files: Sequence[PathLike]) -> pd.DataFrame:
    """The blend of the scores that the runs kept, since a file may hold only decisions."""
    for file, run in zip(files, fit.runs, strict=True):
        if file_digest(Path(file)) != run.summary.sha256:
            raise MlspError(f"{file} is not the submission of run {run.number}, which was fitted.")
    parts = [run.submitted() for run in fit.runs]
    names, stacked = list(parts[0].scores.index), []
    for file, part in zip(files, parts, strict=True):
        if None in (ids := same_ids(names, list(part.scores.index))):
            raise MlspError(
                f"{file}: its ids, such as {some(part.scores.index, 3)}, are not those of "
                f"{files[0]}, such as {some(names, 3)}."
            )
        stacked.append(part.scores.loc[pd.Index(ids)].to_numpy())
    mixed = blend_scores(np.array(stacked), np.array(fit.weights), fit.space)
    if first.form.needs_decisions or fit.metric.needs_decisions:
        mixed = centred(mixed, fit.in_sample.thresholds().to_numpy())
    return pd.DataFrame(mixed, names, parts[0].species)
