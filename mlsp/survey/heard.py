"""The audio that a model was trained on: to keep it out of tests, and to show it as examples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mlsp._plumbing.files import file_digest
from mlsp.audio.clip import Clip
from mlsp.audio.likeness import is_among, short_print
from mlsp.data.dataset import Item
from mlsp.data.noted_examples import MOST_OF_EACH, Example
from mlsp.evaluation.cv import CrossValidation
from mlsp.inference.model import TrainedModel
from mlsp.plugin.spread import spread

_DIGITS, _LONGEST_CUT_SECONDS = 16, 15
_SLACK_SECONDS = 0.1  # Neighbouring windows of two scans may share this much.


def heard_spans(clips: Sequence[Clip]) -> dict[str, list[list[float]]]:
    """The seconds of each clip that is part of a file, by a digest of that file."""
    spans = defaultdict(list)
    for clip in clips:
        if clip.path and (clip.start or clip.end is not None):
            seconds = [round(sample / clip.native_rate, 3) for sample in clip.span()]
            spans[_digest(clip.path)].append(seconds)
    return dict(spans)


def heard_prints(clips: Sequence[Clip]) -> list[str]:
    """To know a short clip again in the recording that it was cut from, or in another format."""
    return _short_prints([clip for clip in clips if clip.seconds <= _LONGEST_CUT_SECONDS])


def was_heard(model: TrainedModel, clips: Sequence[Clip]) -> np.ndarray:
    """For each clip, whether the model trained on any of it."""
    known, spans = set(model.about["audio"]), model.about.get("spans", {})

    def is_known(clip: Clip) -> bool:
        if clip.identity()[:_DIGITS] in known:
            return True
        if clip.path is None:
            return False
        start, end = (sample / clip.native_rate for sample in clip.span())
        shared = (min(end, b) - max(start, a) for a, b in spans.get(_digest(clip.path), ()))
        is_whole_known = Clip(clip.path).identity()[:_DIGITS] in known
        return is_whole_known or max(shared, default=0) > _SLACK_SECONDS

    is_heard = np.array([is_known(clip) for clip in clips], bool)
    if prints := model.about.get("prints"):
        starts = [clip.at_most(_LONGEST_CUT_SECONDS) for clip in clips]
        is_heard |= is_among(_short_prints(starts), prints)
    return is_heard


def clearest_examples(validation: CrossValidation) -> dict[str, list[Example]]:
    """Each species' clips with the fewest other species, and then the best held-out scores."""
    scored = validation.training.scored
    labels, scores = scored.labels.to_numpy(), validation.predictions.to_numpy()
    crowding, examples = labels.sum(axis=1), {}
    for column, species in enumerate(scored.labels.columns):
        rows = np.flatnonzero(labels[:, column])
        rows = rows[np.lexsort([-scores[rows, column], crowding[rows]])][:MOST_OF_EACH]
        clips = (scored.items[row].audio for row in rows.tolist())
        examples[species] = [
            Example(str(clip.path.absolute()), clip.start, clip.start + clip.seconds)
            for clip in clips
            if clip.path
        ]
    return examples


def _short_prints(clips: Sequence[Clip]) -> list[str]:
    return spread(_short_print, None, [[Item("", clip)] for clip in clips], "Comparing audio")


def _short_print(_: None, one: Sequence[Item]) -> str:
    return short_print(one[0].audio)


def _digest(path: Path) -> str:
    return file_digest(path)[:_DIGITS]
