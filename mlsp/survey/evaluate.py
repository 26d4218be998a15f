"""Scoring a model, or a pretrained network, on newly labelled audio."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, path_list
from mlsp._plumbing.parallel import workers
from mlsp.data.dataset import Dataset, Item
from mlsp.data.events import Events
from mlsp.data.layouts.base import WindowRule
from mlsp.data.load import Data, load_with_rule
from mlsp.data.names import name_key
from mlsp.inference.detector import Detector
from mlsp.inference.model import TrainedModel
from mlsp.inference.model_file import load_model
from mlsp.inference.predicting import best_scores
from mlsp.inference.pretrained import NetworkModel
from mlsp.scoring.evaluation import Evaluation, judged, paired_table
from mlsp.scoring.metrics.base import chosen_metric
from mlsp.scoring.thresholds import precision_and_recall
from mlsp.survey.call_scores import CallScores, annotated_calls, check_labels, score_calls
from mlsp.survey.heard import was_heard
from mlsp.survey.scan import scan
from mlsp.survey.train import with_audio

log = logging.getLogger("mlsp")

_COMPARED = ("mean_average_precision", "macro_auc", "micro_auc")
_NAMING = "In species.csv, give each code the scientific_name that the network has for it."


@dataclass(frozen=True, eq=False, repr=False)
class ModelEvaluation(Evaluation):
    """A saved model's scores. ``at_thresholds`` gives each species' precision and recall.

    If asked for, ``calls`` has the scores of its events, and ``against`` those of an older model.
    """

    at_thresholds: pd.DataFrame
    calls: CallScores | None = None
    against: ModelEvaluation | None = None

    def comparison(self) -> pd.DataFrame:
        """Both models' scores, and each change with a 95% interval from the same resamples."""
        if self.against is None:
            raise MlspError("There is nothing to compare. Give evaluate a model as against=.")
        rows = []
        for name in _COMPARED:
            pair = [replace(each, metric=chosen_metric(name)) for each in (self.against, self)]
            old, new = paired_table(pair).to_dict("records")
            rows.append({"metric": name, "old": old["score"], "new": new.pop("score"), **new})
        return pd.DataFrame(rows)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        headline, (scores, species) = super()._shown()
        calls = [pd.DataFrame([self.calls.scores])] if self.calls else []
        if self.against:
            scores = self.comparison()
        return headline, [scores, species.merge(self.at_thresholds), *calls]


def evaluate(
    model: Detector | PathLike,
    data: Data,
    *,
    against: Detector | PathLike | None = None,
    events: bool = False,
    window: float | None = None,
    min_overlap: float | None = None,
    layout: str | None = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | Iterable[PathLike] = (),
    names: PathLike | None = None,
    jobs: int | None = None,
) -> ModelEvaluation:
    """Score a model on newly labelled audio, as a scan would hear it.

    A species that the labels never name counts as absent, and one that a recording's sample rate
    cannot hold is left out there. A pretrained network is scored on the data's species that it
    knows, by scientific name, or else by code or common name.

    Parameters
    ----------
    model : model, path or str
        What ``train`` returned or saved, or a pretrained network, such as ``"birdnet"``.
    data : path or Dataset
        A data folder in any layout, or a file of verdicts. Audio that the model trained on is
        left out, unless a folder has no other.
    against : model, path or str, optional
        An older model to compare with, on the species that both know and the audio that neither
        trained on.
    events : bool
        Also score the model's calls against the data's Raven or Audacity boxes, or its
        ``events.csv``.
    window, min_overlap, layout : optional
        As in ``load_dataset``, but the default window is the model's own, in seconds.
    plugins, weights, names : paths
        As in ``load_model``. Plugins may also be files of layouts.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    ModelEvaluation
        ``scores`` has every metric, ``per_species`` each one's AUC, and ``at_thresholds`` its
        precision and recall with 95% intervals. ``calls`` has ``scores`` and ``per_species``.
        ``against`` is the older model's evaluation, and ``comparison()`` sets the two side by side.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.evaluate(mlsp.train(data, features="texture"), data).predictions.shape
    (8, 19)
    """
    plugins = path_list(plugins)
    detector = load_model(model, plugins=plugins, weights=weights, names=names)
    older = None if against is None else load_model(against, plugins=plugins, weights=weights)
    dataset = with_audio(
        load_with_rule(data, WindowRule(window, min_overlap, detector.window), layout)
    )
    annotated = annotated_calls(dataset) if events else None
    columns = _columns(detector, dataset)
    if annotated is not None:
        check_labels(annotated, list(columns))
    if older is None:
        truth = _truth(dataset, list(columns), [detector], jobs)
        return _evaluated(detector, dataset, truth, columns, annotated, jobs)
    in_older = {
        name_key(name): at for name, at in _columns(older, dataset, "The older model").items()
    }
    columns = {name: at for name, at in columns.items() if name_key(name) in in_older}
    if not columns:
        raise MlspError("The two models have no species in common, so cannot be compared.")
    truth = _truth(dataset, list(columns), [detector, older], jobs)
    older_columns = {name: in_older[name_key(name)] for name in columns}
    return replace(
        _evaluated(detector, dataset, truth, columns, annotated, jobs),
        against=_evaluated(older, dataset, truth, older_columns, annotated, jobs),
    )


def _truth(
    dataset: Dataset, species: list[str], models: list[Detector], jobs: int | None
) -> pd.DataFrame:
    """The labels that all the models can fairly be scored on."""
    truth = dataset.all_labels(species).drop(list(dataset.training_only), errors="ignore")
    if not len(truth):
        raise MlspError(f"{dataset.path} has no labelled recordings.")
    items, is_heard = dataset.items_of(truth.index), np.zeros(len(truth), bool)
    for model in models:
        if isinstance(model, TrainedModel):
            truth = _where_surveyed(model, truth, items)
            with workers(jobs):
                is_heard |= was_heard(model, [item.audio for item in items])
    if is_heard.all() and len(models) == 1 and not dataset.is_of_verdicts:
        log.warning("The model was trained on all of these recordings, which flatters it.")
    elif is_heard.all():
        raise MlspError(
            f"{dataset.path}: all of this audio was trained on, so none can test a model. "
            "Scan with the newest model, and review a sample of what it finds."
        )
    elif is_heard.any():
        log.warning("Left out, as trained on: %d of %d recordings.", is_heard.sum(), len(truth))
        truth = truth[~is_heard]
    return truth.astype(bool) if truth.notna().all(axis=None) else truth


def _evaluated(
    detector: Detector,
    dataset: Dataset,
    truth: pd.DataFrame,
    columns: dict[str, int],
    annotated: Events | None,
    jobs: int | None,
) -> ModelEvaluation:
    items, chosen = dataset.items_of(truth.index), list(columns.values())
    is_learnt = detector.is_learnt[chosen] if isinstance(detector, TrainedModel) else True
    with workers(jobs):
        predictions = best_scores(detector.scorer().fitted, items, detector.window, chosen)
    predictions.columns = truth.columns
    present, scores = (table.to_numpy() for table in judged(truth, predictions))
    thresholds = detector.species["threshold"].to_numpy()[chosen]
    expected = pd.DataFrame({"species": list(columns), "threshold": thresholds}).join(
        precision_and_recall(present, (scores >= thresholds) & is_learnt)
    )
    groups = None if dataset.groups is None else dataset.groups[truth.index].to_numpy()
    calls = None
    if annotated is not None:
        found = _calls_found(detector, items, columns, jobs)
        calls = score_calls(found, annotated, items, truth, thresholds)
    return ModelEvaluation(truth, predictions, groups, expected, calls)


def _calls_found(
    detector: Detector, items: list[Item], columns: dict[str, int], jobs: int | None
) -> pd.DataFrame:
    """Every species' calls in the recordings' files, under the data's names for them."""
    files = [item.audio.path for item in items if item.audio.path]
    if len(files) < len(items):
        raise MlspError("Events are scored only in files, and these recordings are in memory.")
    codes = {detector.species["species"].iloc[at]: code for code, at in columns.items()}
    listed = list(codes) if isinstance(detector, NetworkModel) else None
    found = scan(detector, files, events=True, min_score=0, species=listed, jobs=jobs).detections
    assert found is not None
    return found.assign(species=found["species"].map(codes))


def _columns(detector: Detector, dataset: Dataset, title: str = "The model") -> dict[str, int]:
    """The species to score, each with the number of its score."""
    if isinstance(detector, NetworkModel):
        columns, advice = detector.numbers_of(dataset), f" {_NAMING}"
        if not columns:
            raise MlspError(f"{detector.name} knows none of {some(dataset.species)}.{advice}")
    else:
        columns, advice = {code: at for at, code in enumerate(detector.species["species"])}, ""
    named, known = dataset.all_labels().any(), set(map(name_key, columns))
    unknown = [name for name in named.index[named] if name_key(name) not in known]
    if unknown and len(unknown) == named.sum():
        raise MlspError(
            f"{title} knows none of {some(unknown)}. Its species are {some(columns)}.{advice}"
        )
    if unknown:
        log.warning(
            "%s does not know these species, which are left out: %s.%s",
            title,
            some(unknown),
            advice,
        )
    return columns


def _where_surveyed(model: TrainedModel, truth: pd.DataFrame, items: list[Item]) -> pd.DataFrame:
    """The labels, unknown where a recording's sample rate cannot hold the species."""
    rates, codes = [item.audio.native_rate for item in items], model.species["species"]
    columns = pd.Index(codes.map(name_key)).get_indexer(truth.columns.map(name_key))
    in_band_at = {rate: model.is_in_band(rate)[columns] for rate in set(rates)}
    in_band = np.array([in_band_at[rate] for rate in rates])
    if len(too_high := truth.columns[np.flatnonzero(~in_band.all(axis=0))]):
        log.warning("Not surveyed, where the sample rate is too low for them: %s.", some(too_high))
    return truth.where(in_band)
