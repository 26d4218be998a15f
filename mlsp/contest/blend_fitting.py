"""Choosing a blend's weights on out-of-fold predictions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import Space, check_choice
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp._plumbing.plugin_files import load_plugin_files
from mlsp.contest.run_store import Run
from mlsp.contest.runs import comparable_runs
from mlsp.models.combining import blend_scores
from mlsp.scoring.decisions import centred, sampled_rows, tuned_thresholds
from mlsp.scoring.evaluation import OutOfFold, paired_table
from mlsp.scoring.metrics.base import Metric, chosen_metric
from mlsp.scoring.splits import held_out

_STEPS = 20


@dataclass(frozen=True, eq=False, repr=False)
class BlendFit(Shown):
    """``weights`` were chosen on all the folds, and ``held_out`` has each fold's blend at weights
    that the others chose. ``table`` sets that beside each part, and against the best of them."""

    weights: list[float]
    space: Space
    table: pd.DataFrame
    held_out: OutOfFold
    in_sample: OutOfFold
    runs: list[Run]

    @property
    def metric(self) -> Metric:
        return self.held_out.metric

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return f"On folds that did not choose the weights: {self.held_out.headline()}", [self.table]


def fit_blend(
    files: Sequence[int | PathLike],
    runs: PathLike | None = None,
    *,
    space: Space = "linear",
    metric: str | Metric | None = None,
    plugins: Iterable[PathLike] = (),
    jobs: int | None = None,
) -> BlendFit:
    """Choose the weights of a blend on the out-of-fold predictions of its parts.

    Parameters
    ----------
    files : sequence
        Two or more submissions whose runs were kept, or the numbers of runs.
    runs : path, optional
        The folder of runs. By default, ``MLSP_RUNS``, or else ``mlsp-runs``.
    space : {"linear", "log"}
        Whether to average the scores, or their logarithms.
    metric : str or Metric, optional
        What to choose by. By default, the first run's.
    plugins : paths
        Python files that define other metrics.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    BlendFit
        To give to ``blend`` as its weights. It has the ``weights``, and a ``table`` of each part's
        score and the blend's on folds that did not choose them.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> for name in ("frequency-order", "non-informative"):
    ...     _ = mlsp.submit(data, f"{name}.csv", name, runs="mlsp-runs")
    >>> files = ["frequency-order.csv", "non-informative.csv"]
    >>> mlsp.blend(files, weights=mlsp.fit_blend(files)).shape
    (152, 2)
    """
    check_choice("space", space, Space)
    load_plugin_files(plugins)
    if len(files) < 2:
        raise MlspError("A blend needs two or more files.")
    chosen = comparable_runs(files, runs)
    parts = [run.out_of_fold(chosen_metric(metric, chosen[0].summary.metric)) for run in chosen]
    first, scores = parts[0], np.array([part.predictions.to_numpy() for part in parts])
    truth, masked = first.arrays[0], np.array([part.arrays[1] for part in parts])
    folds = list(held_out(first.folds.to_numpy()))

    def weights_without(held: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(~held)[sampled_rows(truth[~held])]
        return _greedy_weights(first.metric, truth[rows], masked[:, rows], space)

    def judged(blended: np.ndarray) -> OutOfFold:
        return replace(
            first, predictions=pd.DataFrame(blended, first.truth.index, first.truth.columns)
        )

    with workers(jobs):
        nothing = np.zeros(len(truth), bool)
        weights, *by_fold = parallel_map(weights_without, [nothing, *folds], "Fitting weights")
    blended = np.empty(truth.shape)
    for held, shares in zip(folds, by_fold, strict=True):
        blended[held] = blend_scores(scores[:, held], shares, space)
    by_others, best = judged(blended), int(first.metric.merit([p.value for p in parts]).argmax())
    table = paired_table([*parts, by_others], against=best)
    table.insert(0, "part", [*(Path(str(file)).name for file in files), "(blend)"])
    table.insert(1, "weight", [*weights, np.nan])
    in_sample = judged(blend_scores(scores, weights, space))
    return BlendFit(weights.tolist(), space, table, by_others, in_sample, chosen)


def _greedy_weights(
    metric: Metric, truth: np.ndarray, scores: np.ndarray, space: Space
) -> np.ndarray:
    """Each step adds one more share of the part that helps most (Caruana et al. 2004)."""

    def value(shares: np.ndarray) -> float:
        blended = blend_scores(scores, shares, space)
        if metric.needs_decisions:
            blended = centred(blended, tuned_thresholds(metric, truth, blended))
        return metric.of(truth, blended)

    shares, steps = np.zeros(len(scores)), []
    for _ in range(_STEPS):
        options = shares + np.eye(len(scores))
        merits = metric.merit([value(option) for option in options])
        shares = options[merits.argmax()]
        steps.append((merits.max(), shares / shares.sum()))
    return np.asarray(max(steps, key=lambda step: step[0])[1])
