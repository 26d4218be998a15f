from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import RATE, song, write
from mlsp.plugin.training import Training
from mlsp.recipes.long_recordings import LongRecordings
from mlsp.recipes.pipeline import in_windows
from mlsp.recipes.resolve import resolve_recipe

SECONDS, WINDOWS = 1.5, 12


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    """Recording n has its bird in window n, and an unlabelled high one in every third window."""
    folder, rows = tmp_path_factory.mktemp("sparse"), []
    for number in range(12):
        names = [["low"], ["mid"], []][number % 3]
        parts = [
            song(names if at == number else ["high"] * (at % 3 == 0), [number, at])
            for at in range(WINDOWS)
        ]
        write(folder / f"{number}.wav", np.concatenate(parts))
        rows.append((f"{number}.wav", " ".join(names)))
    pd.DataFrame(rows, columns=["file", "labels"]).to_csv(folder / "labels.csv", index=False)
    return mlsp.load_dataset(folder)


def recipe_for(dataset, **choices):
    recipe = resolve_recipe(dataset, **choices)
    return replace(recipe, long_recordings=recipe.long_recordings.clone(seconds=SECONDS, keep=3))


def test_the_windows_with_the_bird_are_the_ones_kept(sparse):
    _, rows = in_windows(recipe_for(sparse), Training.of(sparse))
    positives = rows.labels.index[rows.labels.any(axis=1)]
    assert set(positives) == {f"{n}.wav@{n * SECONDS:g}" for n in range(12) if n % 3 < 2}
    np.testing.assert_allclose(np.bincount(rows.families, rows.sample_weight), 1)
    assert np.array_equal(rows.groups, rows.families) and rows.known is None


def test_the_model_finds_the_window(sparse, tmp_path):
    model = mlsp.train(sparse, tmp_path / "model", recipe_for(sparse))
    assert model.window == SECONDS and model.scores["micro_auc"] == 1
    tape = np.concatenate([song(names, 99) for names in (["high"], ["mid"], [], ["low"])])
    found = mlsp.scan(tmp_path / "model", write(tmp_path / "tape.wav", tape)).detections
    assert list(zip(found["start"], found["species"], strict=True)) == [(1.5, "mid"), (4.5, "low")]


def test_a_submission_scores_a_recording_as_the_model_does(sparse):
    clips = {item.id: item.clip.path for item in sparse.items}
    dataset = mlsp.Dataset.from_clips(clips, sparse.labels.iloc[:9])
    entry = mlsp.submit(dataset, recipe=recipe_for(dataset)).predictions
    model = mlsp.train(dataset, recipe=recipe_for(dataset))
    np.testing.assert_allclose(entry, model.predict([clips[key] for key in entry.index]), atol=1e-5)


def test_windows_are_chosen_without_the_held_out_recordings(sparse, monkeypatch):
    seen, learnable = [], LongRecordings.learnable

    def watched(self, training, *arguments, **options):
        seen.append(set(training.labels.index))
        return learnable(self, training, *arguments, **options)

    monkeypatch.setattr(LongRecordings, "learnable", watched)
    folds = mlsp.cross_validate(sparse, recipe_for(sparse), folds=3).folds
    assert seen == [set(folds.index[folds != fold]) for fold in sorted(folds.unique())]


def test_a_second_species_is_unknown_in_the_windows_of_the_first(sparse, tmp_path):
    both = np.concatenate([song(names, 7) for names in [["low"], *[[]] * 10, ["mid"]]])
    clips = {item.id: item.clip.path for item in sparse.items}
    labels = pd.concat([sparse.labels, pd.DataFrame(True, ["both"], sparse.species)])
    dataset = mlsp.Dataset.from_clips(clips | {"both": write(tmp_path / "both.wav", both)}, labels)
    truth = in_windows(recipe_for(dataset), Training.of(dataset))[1].truth()
    assert truth.loc["both@0"].to_dict() == {"low": True, "mid": None}
    assert truth.loc["both@16.5"].to_dict() == {"low": None, "mid": True}


def test_a_model_that_cannot_weigh_rows_is_given_no_weights(sparse):
    recipe = recipe_for(sparse, model="knn")
    assert in_windows(recipe, Training.of(sparse))[1].sample_weight is None


def test_short_clips_and_chosen_windows_stay_whole(plain, sparse):
    short = mlsp.load_dataset(plain)
    training = Training.of(short)
    cutter, rows = in_windows(resolve_recipe(short), training)
    assert rows is training and cutter.seconds == SECONDS
    items = [replace(item, clip=item.clip.excerpt(0, 17 * RATE)) for item in sparse.items]
    chosen = replace(Training.of(sparse), items=items)
    cutter, rows = in_windows(resolve_recipe(sparse), chosen)
    assert rows is chosen and cutter.seconds == 17


def test_a_plugin_that_learns_cannot_choose():
    with pytest.raises(mlsp.MlspError, match="must be a plugin that measures audio"):
        LongRecordings(chosen_by="templates")


def test_a_report_plays_the_window_that_decided(sparse, tmp_path):
    result = mlsp.cross_validate(sparse, recipe_for(sparse), folds=2)
    assert result.deciding_windows["9.wav"][0].id == f"9.wav@{9 * SECONDS:g}"
    result.predictions.loc["4.wav", "mid"] = 0.01
    mlsp.write_report(result, tmp_path / "cv.html")
    page = (tmp_path / "cv.html").read_text("utf-8")
    assert "4.wav. Labelled: mid. Its best window starts at 6 s." in page
