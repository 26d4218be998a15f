"""Predicting, making data sets and seeing results, without the command line."""

import numpy as np
import pandas as pd
import pytest
import soundfile

import mlsp
from helpers import RATE, song, states, tape, write


def test_predict_gives_each_recordings_best_window(model, tmp_path):
    trained, samples = mlsp.load_model(model), tape([[], ["low"], [], ["high"], []])[:-9000]
    path = write(tmp_path / "a.wav", samples, subtype="FLOAT")
    best = mlsp.scan(trained, path, min_score=0).detections.groupby("species")["score"].max()
    for given in (path, tmp_path, [str(path)], (samples, RATE), mlsp.Clip(path)):
        np.testing.assert_allclose(trained.predict(given).iloc[0], best, atol=1e-5)
    assert (trained.predict(samples, RATE).iloc[0] > 0.5).to_dict() == {
        "high": True,
        "low": True,
        "mid": False,
    }


def test_predict_takes_batches_channels_and_other_rates(model):
    trained, names = mlsp.load_model(model), ["mid", "low", "low", "high"]
    batch = np.array([song([name], 900 + row) for row, name in enumerate(names)])
    assert list(trained.predict(batch, RATE).idxmax(axis=1)) == names
    stereo, integers = np.column_stack([batch[0]] * 2), (batch[0] * 2**15).astype(np.int16)
    for given in (
        stereo,
        (RATE, integers),
        (stereo.T, RATE),
        integers,
        (song(["mid"], rate=44_100), 44_100),
    ):
        assert list(trained.predict(given, RATE).idxmax(axis=1)) == ["mid"]
    assert trained.predict([]).shape == (0, 3)
    with pytest.raises(mlsp.MlspError, match="sample_rate="):
        trained.predict(batch)


def test_a_data_set_from_arrays_scores_as_its_folder_does(plain):
    stored = mlsp.load_dataset(plain)
    clips = {item.id: soundfile.read(item.clip.path) for item in stored.items}
    sites = [item.site for item in stored.items]
    made = mlsp.Dataset.from_clips(clips, stored.labels[::-1], sites=sites)
    ours, theirs = (mlsp.submit(data, features="texture,site") for data in (made, stored))
    pd.testing.assert_frame_equal(ours.predictions, theirs.predictions, atol=1e-5)


def test_every_function_takes_a_data_set_of_arrays(tmp_path):
    names = [["low"], ["high"], []] * 8
    clips = [(song(each, row), RATE) for row, each in enumerate(names)]
    made = mlsp.Dataset.from_clips(clips, names)
    assert mlsp.check(made).summary["audio_seconds"] == 36
    contest = mlsp.split(made, tmp_path / "handout")
    entry = mlsp.submit(contest.folder, tmp_path / "entry.csv")
    assert mlsp.score(entry.path, contest.answers).scores["micro_auc"] > 0.9
    assert mlsp.evaluate(mlsp.train(made, tmp_path / "m"), made).scores["micro_auc"] > 0.9
    mlsp.write_report(mlsp.cross_validate(made), tmp_path / "cv.html")
    assert len(mlsp.make_bags(made, tmp_path / "bags", segmenter="median-clipping")) >= 16


def test_labels_follow_their_recordings_or_are_refused(plain):
    paths = sorted((plain / "audio").iterdir())[:3]

    def species(clips, labels):
        return list(mlsp.Dataset.from_clips(clips, labels).labels.idxmax(axis=1))

    for clips, index in (
        (dict(zip([101, 102, 103], paths, strict=True)), [103, 101, 102]),
        (paths, ["clip02.wav", "audio/clip00.wav", "clip01"]),
    ):
        assert species(clips, pd.Series(["c", "a", "b"], index)) == ["a", "b", "c"]
    shuffled = pd.DataFrame({"path": paths, "bird": ["a", "b", "c"]}, ["x", "y", "z"])[::-1]
    assert species(shuffled["path"], shuffled["bird"]) == ["c", "b", "a"]
    with pytest.raises(mlsp.MlspError, match="names no single recording"):
        species(paths, shuffled["bird"])
    typed = mlsp.Dataset.from_clips(paths, ["Pacific Wren; owl", "noise", "?"])
    assert (typed.species, list(states(typed).values())) == (["owl", "Pacific Wren"], ["++", "--"])


def test_a_missing_label_is_unknown():
    labels = pd.DataFrame({"a": [1, 0, np.nan, np.nan], "b": [0, np.nan, 1, np.nan]})
    made = mlsp.Dataset.from_clips(np.ones((4, 4000)), labels, sample_rate=8000)
    assert made.all_labels().astype(float).fillna(-1).to_numpy().tolist() == [
        [1, 0],
        [0, -1],
        [-1, 1],
    ]
    assert [item.id for item in made.hidden] == ["3"]


def test_results_show_as_tables_and_names_stay_text(own_plain, tmp_path):
    labels = own_plain / "labels.csv"
    labels.write_text(labels.read_text().replace("low", "<b>low"))
    dataset, quick = mlsp.load_dataset(own_plain), {"features": "mfcc", "model": "knn"}
    trained = mlsp.train(dataset, **quick)
    contest = mlsp.split(dataset, tmp_path / "handout")
    entry = mlsp.submit(contest.folder, tmp_path / "entries/<b>.csv", **quick)
    for result in (
        dataset,
        mlsp.check(own_plain),
        mlsp.cross_validate(dataset, **quick),
        mlsp.ablate(dataset, repeats=1, **quick),
        trained,
        mlsp.evaluate(trained, dataset),
        mlsp.scan(trained, own_plain),
        mlsp.map_windows(own_plain, trained),
        contest,
        entry,
        mlsp.score(entry.path, contest.answers),
        mlsp.leaderboard(tmp_path / "entries", contest.answers),
        mlsp.segment(dataset, segmenter="canny"),
    ):
        page = result._repr_html_()
        assert "<table" in page
        assert "<b>" not in page
        assert 2 < len(repr(result).splitlines()) < 90
