"""Validating and scoring one submission."""

from dataclasses import dataclass

from mlsp.contest import mlsp2013
from mlsp.data.submission import read_answers, read_entry
from mlsp.files import PathLike
from mlsp.scoring.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class Score(Evaluation):
    """A submission's scores on all the answers. ``place_2013`` is set on the 2013 contest's."""

    place_2013: int | None


def score(file: PathLike, answers: PathLike) -> Score:
    """Score a submission, which must hold exactly the answers' ids, each once and in [0, 1]."""
    key = read_answers(answers)
    predictions = read_entry(file, key)
    plain = Evaluation(key.scores.astype(bool), predictions, None)
    place = mlsp2013.place(plain.scores["micro_auc"]) if mlsp2013.is_mlsp2013(key) else None
    return Score(plain.truth, predictions, None, place)
