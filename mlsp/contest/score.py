"""Validating and scoring one submission."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mlsp._plumbing.files import PathLike
from mlsp._plumbing.plugin_files import load_plugin_files
from mlsp.contest import mlsp2013
from mlsp.data.submission import read_answers, read_entry
from mlsp.scoring.evaluation import Evaluation
from mlsp.scoring.metrics.base import Metric, chosen_metric


@dataclass(frozen=True, eq=False, repr=False)
class Score(Evaluation):
    """A submission's scores on all the answers. ``place_2013`` is set on the 2013 contest's."""

    place_2013: int | None
    other_species: np.ndarray

    def arrays_for(self, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
        """Deciding on a species that the answers never name is a false alarm."""
        truth, scores = self.arrays
        if not metric.needs_decisions:
            return truth, scores
        absent = np.zeros(self.other_species.shape, bool)
        return np.hstack([truth, absent]), np.hstack([scores, self.other_species])


def score(
    file: PathLike,
    answers: PathLike,
    *,
    metric: str | Metric | None = None,
    plugins: Iterable[PathLike] = (),
) -> Score:
    """Check and score one submission.

    Parameters
    ----------
    file : path
        The submission. It must hold exactly the answers' ids, each once, with scores from 0 to 1.
    answers : path
        A perfect submission.
    metric : str or Metric, optional
        What to give an interval for. By default, micro-AUC.
    plugins : paths
        Python files that define other metrics.

    Returns
    -------
    Score
        ``scores`` has every metric, ``interval`` the 95% interval of the chosen one, and
        ``per_species`` each one's AUC. On the 2013 contest's answers, ``place_2013`` is its rank.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.score("demo/answers.csv", "demo/answers.csv").scores["micro_auc"]
    1.0
    """
    load_plugin_files(plugins)
    ranked_by, key = chosen_metric(metric), read_answers(answers)
    truth, entry = key.scores.astype(bool), read_entry(file, key)
    predictions, others = entry[truth.columns], entry.drop(columns=truth.columns).to_numpy()
    place = mlsp2013.place(truth, predictions) if mlsp2013.is_mlsp2013(key) else None
    return Score(truth, predictions, None, place, others, metric=ranked_by)
