"""Which call is which species: events on nips4b, segments on hja-bags, and the time of a scan."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import mlsp
from harness import command, empty_cache, header, real, row, scratch
from mlsp.survey.call_scores import annotated_calls, score_calls


def held_out_calls(*, with_boxes: bool, has_labeller: bool = True) -> dict[str, float]:
    """Each fold is scanned by a model of the other four, and all are scored together."""
    data = mlsp.load_dataset(real("nips4b"))
    assert data.folds is not None
    annotated, found = annotated_calls(data), []
    for fold in sorted(set(data.folds)):
        held = data.folds.index[data.folds == fold]
        rest = data.labels.drop(held)
        training = replace(
            data,
            items=data.items_of(rest.index),
            labels=rest,
            folds=data.folds[rest.index],
            events=annotated if with_boxes else None,
        )
        model = mlsp.train(training)
        if not has_labeller:
            model.pipeline.calls_ = None
        files = [item.audio.path for item in data.items_of(held)]
        calls = mlsp.scan(model, files, events=True, min_score=0).detections
        # On a scale where every fold's threshold is 1.
        thresholds = model.species.set_index("species")["threshold"]
        found.append(calls.assign(score=calls["score"] / calls["species"].map(thresholds)))
    ones = np.ones(len(data.species))
    return score_calls(pd.concat(found), annotated, data.labelled, data.labels, ones).scores


def scan_times(folder: Path) -> None:
    """The least of three runs each, in turn. WAV costs least to decode, so it hides least."""
    model, wav = folder / "birds.mlsp", folder / "british.wav"
    mlsp.train(real("nips4b"), model)
    recordings = (mlsp.Clip(path) for path in sorted(real("british").rglob("*.ogg")))
    samples = [clip.raw() for clip in islice(recordings, 100) if clip.native_rate == 44_100]
    soundfile.write(wav, np.concatenate(samples)[: 3600 * 44_100], 44_100)

    def seconds(audio: Path, *options: str) -> float:
        empty_cache(folder)
        return command("scan", model, audio, "-o", folder / "a.csv", *options).seconds

    header("Scan", "Plain, s", "With --events, s", "Ratio")
    for name, audio in {"british, as one WAV": wav, "soundscapes": real("soundscapes")}.items():
        runs = [(seconds(audio), seconds(audio, "--events")) for _ in range(3)]
        plain, events = np.min(runs, axis=0)
        row(name, f"{plain:.1f}", f"{events:.1f}", f"{events / plain:.2f}")


def main() -> None:
    with scratch() as folder:
        header("nips4b, held-out folds", "Best event on a call", "Precision", "Recall")
        for name, options in {
            "The most prominent sounds": {"with_boxes": False, "has_labeller": False},
            "Trained on clip labels": {"with_boxes": False},
            "Trained on the boxes too": {"with_boxes": True},
        }.items():
            row(name, scores=list(held_out_calls(**options).values()))

        header("hja-bags", "Given the bag's labels", "In held-out bags")
        row("Segments right", scores=list(mlsp.label_instances(real("hja-bags")).scores.values()))

        scan_times(folder)


if __name__ == "__main__":
    main()
