"""Listing past experiments, and comparing them in pairs."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.plugin_files import load_plugin_files
from mlsp.contest.run_store import Run, read_runs, run_of_submission, runs_folder
from mlsp.scoring.evaluation import paired_table
from mlsp.scoring.metrics.base import Metric, chosen_metric

log = logging.getLogger("mlsp")


def runs(
    folder: PathLike | None = None,
    *,
    metric: str | Metric | None = None,
    plugins: Iterable[PathLike] = (),
) -> pd.DataFrame:
    """List the runs that ``mlsp cv`` and ``mlsp submit`` kept, the best first.

    Parameters
    ----------
    folder : path, optional
        The folder of runs. By default, ``MLSP_RUNS``, or else ``mlsp-runs``.
    metric : str or Metric, optional
        What to rank by. By default, that of the latest run on the same data.
    plugins : paths
        Python files that define other metrics.

    Returns
    -------
    pandas.DataFrame
        A row for each ``run``, with its ``score``. Runs on the same labels are ranked together,
        and those with the same ``split`` had the same folds.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> _ = mlsp.keep_run(mlsp.cross_validate(data, "frequency-order"))
    >>> mlsp.runs()[["run", "recipe", "metric"]]
       run           recipe     metric
    0    1  frequency-order  micro_auc
    """
    load_plugin_files(plugins)
    found = _some_runs(runs_folder(folder))
    splits = {digest: at for at, digest in enumerate(dict.fromkeys(r.summary.split for r in found))}
    rows = []
    for truth in dict.fromkeys(run.summary.truth for run in reversed(found)):
        own = [run for run in found if run.summary.truth == truth]
        is_known = own[-1].summary.metric in Metric.registered()
        ranked_by = chosen_metric(metric, own[-1].summary.metric if is_known else None)
        scores = [_score(run, ranked_by) for run in own]
        for at in np.argsort(-ranked_by.merit(scores), kind="stable"):
            about = own[at].summary
            rows.append(
                {"run": own[at].number, "score": scores[at], "metric": ranked_by.name}
                | about.model_dump(include={"data", "recipe", "recordings", "folds", "group_by"})
                | {"split": splits[about.split] + 1, "features": ",".join(about.features)}
                | {"time": about.time, "submission": about.submission}
            )
    return pd.DataFrame(rows)


def compare_runs(
    names: Sequence[int | PathLike],
    folder: PathLike | None = None,
    *,
    metric: str | Metric | None = None,
    plugins: Iterable[PathLike] = (),
) -> pd.DataFrame:
    """Compare runs on the same data with the first of them.

    Parameters
    ----------
    names : sequence
        Two or more: each a run's number, or the submission that it wrote.
    folder : path, optional
        The folder of runs. By default, ``MLSP_RUNS``, or else ``mlsp-runs``.
    metric : str or Metric, optional
        What to compare by. By default, the first run's.
    plugins : paths
        Python files that define other metrics.

    Returns
    -------
    pandas.DataFrame
        Each run's ``score``, and its ``change`` from the first with a 95% paired interval.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> result = mlsp.cross_validate(data, "frequency-order")
    >>> mlsp.compare_runs([mlsp.keep_run(result), mlsp.keep_run(result)])["change_high"].tolist()
    [0.0, 0.0]
    """
    load_plugin_files(plugins)
    if len(names) < 2:
        raise MlspError("A comparison needs two or more runs. With none named, all are listed.")
    chosen = comparable_runs(names, folder)
    ranked_by = chosen_metric(metric, chosen[0].summary.metric)
    table = paired_table([run.out_of_fold(ranked_by) for run in chosen])
    table.insert(0, "run", [run.number for run in chosen])
    table.insert(1, "recipe", [run.summary.recipe for run in chosen])
    table.insert(2, "metric", ranked_by.name)
    table["features"] = [",".join(run.summary.features) for run in chosen]
    return table


def comparable_runs(names: Sequence[int | PathLike], named: PathLike | None) -> list[Run]:
    """The runs with these numbers or submissions. They must be of the same labels."""
    folder = runs_folder(named)
    kept = _some_runs(folder)
    chosen = [_named(str(name), kept, folder) for name in names]
    first = chosen[0].summary
    for name, run in zip(names, chosen, strict=True):
        if run.summary.truth != first.truth:
            raise MlspError(
                f"{names[0]} and {name} were scored on different recordings or labels "
                f"({first.recordings:,} of {first.data}, and {run.summary.recordings:,} of "
                f"{run.summary.data}), so they cannot be paired."
            )
    if any(run.summary.split != first.split for run in chosen):
        log.warning("These runs had different folds, which is part of any difference.")
    return chosen


def _some_runs(folder: PathLike) -> list[Run]:
    if not (found := read_runs(folder)):
        raise MlspError(
            f"There are no runs in {folder}. mlsp cv and mlsp submit keep them in the folder where "
            "they are run, or in the one that --runs names."
        )
    return found


def _named(name: str, kept: list[Run], folder: PathLike) -> Run:
    by_number = {str(run.number): run for run in kept}
    if name.isdecimal():
        if name not in by_number:
            raise MlspError(f"{folder} has no run {name}. It has {some(reversed(by_number))}.")
        return by_number[name]
    if (run := run_of_submission(Path(name), kept)) is None:
        raise MlspError(
            f"No run in {folder} wrote {name} as it is now, so it has no out-of-fold predictions. "
            "Write it with mlsp submit, without --model or --no-cv."
        )
    return run


def _score(run: Run, metric: Metric) -> float:
    if metric.is_own_code() and metric.name in run.summary.scores:
        value = run.summary.scores[metric.name]
        return np.nan if value is None else value
    return run.out_of_fold(metric).value
