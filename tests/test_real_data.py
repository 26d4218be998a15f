"""The accuracy that the docs claim does not slip. benchmarks/ has the full measurements."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import mlsp
from mlsp.data.submission import read_submission

ENTRY = Path(__file__).parents[1] / "submissions/mlsp2013-tables.csv"
FIXTURES = Path(__file__).parent / "fixtures"


def test_the_audio_default(real):
    result = mlsp.cross_validate(real / "nips4b")
    assert result.scores["micro_auc"] > 0.957
    assert result.scores["mean_average_precision"] > 0.68
    # Were a clip shown its own templates in training, the scores would add up to a tenth too many.
    expected_birds = result.predictions.to_numpy().sum()
    assert expected_birds == pytest.approx(result.truth.to_numpy().sum(), rel=0.06)


@pytest.mark.parametrize(
    ("recipe", "hamming", "auc"),
    [
        ("miml-svm", 0.054, 0.966),
        ("miml-knn", 0.039, 0.962),
        ("miml-rbf", 0.049, 0.978),
        ("instance-forest", 0.125, 0.949),
    ],
)
def test_bag_recipes_are_near_table_2(real, recipe, hamming, auc):
    scores = mlsp.cross_validate(real / "hja-bags", recipe).scores
    assert scores["hamming_loss"] <= hamming + 0.008
    assert scores["micro_auc"] >= auc - 0.01


def test_the_bags_default_beats_table_2(real):
    scores = mlsp.cross_validate(real / "hja-bags").scores
    best_in_paper = {
        "hamming_loss": 0.039,
        "rank_loss": 0.019,
        "one_error": 0.034,
        "coverage": 1.589,
    }
    assert all(scores[name] < figure for name, figure in best_in_paper.items())
    assert scores["micro_auc"] > 0.99


@pytest.mark.parametrize(
    ("entry", "record"),
    [
        (ENTRY, ENTRY.with_suffix(".record.json")),
        (FIXTURES / "record-v1.csv.gz", FIXTURES / "record-v1.record.json"),
        (FIXTURES / "record-v5.csv.gz", FIXTURES / "record-v5.record.json"),
    ],
    ids=["current", "version 1", "version 5"],
)
def test_our_2013_entry_is_valid_and_its_record_reproduces_it(real, entry, record):
    result = mlsp.score(entry, real / "mlsp2013/answers.csv")
    assert result.predictions.size == 6137
    assert result.scores["micro_auc"] > 0.925
    assert result.place_2013 <= 10
    again = mlsp.submit(real / "mlsp2013", recipe=record).predictions
    written = read_submission(entry).scores
    assert np.corrcoef(again.to_numpy().ravel(), written.to_numpy().ravel())[0, 1] > 0.999


def test_saving_as_mp3_or_padding_keeps_the_detections(real, tmp_path):
    dataset = mlsp.load_dataset(real / "nips4b")
    model, unseen = mlsp.train(dataset), [item.clip.path for item in dataset.hidden[:60]]
    clips = [soundfile.read(path) for path in unseen]
    copies = [tmp_path / f"{number}.mp3" for number in range(len(clips))]
    for copy, clip in zip(copies, clips, strict=True):
        soundfile.write(copy, *clip)
    dither = np.random.default_rng(0).integers(-1, 2, 20_000) / 32768
    padded = [(np.r_[samples, dither], rate) for samples, rate in clips]
    thresholds = model.species["threshold"].to_numpy()
    plain, *changed = (model.predict(x).to_numpy() >= thresholds for x in (unseen, copies, padded))
    for found in changed:
        assert (found & plain).sum() > 0.8 * (found | plain).sum()


def test_a_model_of_two_species_finds_them_and_not_empty_audio(real):
    british = mlsp.load_dataset(real / "british")
    labels = british.labels[["Troglodytes_troglodytes", "Streptopelia_decaocto"]]
    by_species = [labels.index[labels[name]] for name in labels]
    paths = {item.id: item.clip.path for item in british.items}
    taught = [key for keys in by_species for key in keys[:-1]]
    model = mlsp.train(mlsp.Dataset.from_clips({k: paths[k] for k in taught}, labels.loc[taught]))
    thresholds = model.species["threshold"].to_numpy()
    found = model.predict([paths[keys[-1]] for keys in by_species]) >= thresholds
    assert np.array_equal(found, np.eye(2))
    nips4b = mlsp.load_dataset(real / "nips4b")
    empty = nips4b.items_of(nips4b.labels.index[~nips4b.labels.any(axis=1)])
    assert (model.predict(empty) >= thresholds).mean(axis=None) < 0.02
