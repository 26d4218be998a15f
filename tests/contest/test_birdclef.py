import shutil

import numpy as np
import pandas as pd
import pytest

import mlsp
from birdclef_folders import CODES, UNHEARD, make_birdclef, sound
from helpers import write
from mlsp.data.submission import read_submission

METRICS = {2021: "row_f1", 2022: "macro_auc", 2023: "padded_cmap"} | dict.fromkeys(
    (2024, 2025, 2026), "macro_auc"
)
QUICK = {"recipe": "frequency-order"}


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    made = {}

    def folder_of(year):
        if year not in made:
            folder = tmp_path_factory.mktemp(str(year))
            made[year] = folder, make_birdclef(folder, year)
        return made[year]

    return folder_of


@pytest.fixture
def own(years, tmp_path):
    return lambda year: shutil.copytree(years(year)[0], tmp_path / "data")


@pytest.mark.parametrize("year", METRICS)
def test_one_command_takes_each_year_to_a_submission(year, years, tmp_path, cli):
    (folder, truth), path = years(year), tmp_path / "submission.csv"
    assert cli("check", folder, "--json").json()["layout"] == f"birdclef-{year}"
    assert cli("submit", folder, "-o", path, "--json").json()["metric"] == METRICS[year]
    table, sample = (pd.read_csv(f, dtype=str) for f in (path, folder / "sample_submission.csv"))
    assert list(table) == list(sample) and set(sample["row_id"]) < set(table["row_id"])
    assert len(table) == len(truth) * (4 if year == 2022 else 1)
    if year == 2022:
        assert set(table["target"]) == {"True", "False"}
    if year == 2021:
        assert "nocall" in set(table["birds"])
    truth.astype(int).to_csv(tmp_path / "answers.csv")
    least = 0.8 if year == 2022 else 0.9  # Its thresholds come from whole recordings alone.
    assert mlsp.score(path, tmp_path / "answers.csv").scores["macro_auc"] > least


def test_what_the_tables_say(years):
    dataset = mlsp.load_dataset(years(2026)[0])
    labels, first = dataset.all_labels(), "lowbir1/XC0.ogg"
    assert dataset.species == ["007", "22961", UNHEARD, "lowbir1"]
    assert labels.loc[first].tolist() == [False, pd.NA, False, True]
    window = "train_soundscapes/BC2026_Train_0001_S01_20250221_010002_15"
    assert labels.loc[window].tolist() == [True, True, False, False]
    assert len(dataset.soundscapes.labelled) == 3 * 4 and len(dataset.soundscapes.unlabelled) == 1
    item = dataset.items_of([window])[0]
    assert (item.clip.start, item.clip.end, item.site, item.month) == (10, 15, "S01", 2)
    assert dataset.sample_weight[[first, "lowbir1/XC6.ogg", "lowbir1/XC12.ogg"]].tolist() == [
        1.25,
        1,
        0.5,
    ]
    assert dataset.items[0].position == (42.5, -76.5)
    assert mlsp.load_dataset(years(2021)[0]).hidden[0].position == (42.47, -76.45)


def test_recordists_and_soundscapes_stay_in_one_fold(years):
    folder = years(2021)[0]
    folds = mlsp.cross_validate(folder, **QUICK).folds
    owners = [
        key.rpartition("_")[0] if "soundscapes" in key else int(key.split("XC")[1][:-4]) // 3
        for key in folds.index
    ]
    assert folds.groupby(np.array(owners, str)).nunique().max() == 1 < folds.nunique()
    alone = mlsp.cross_validate(mlsp.load_dataset(folder, layout="birdclef-soundscapes"), **QUICK)
    assert len(alone.truth) == 3 * 6 and alone.metric.name == "row_f1"


@pytest.mark.parametrize("year", [2021, 2022, 2025])
def test_with_no_test_audio_the_samples_rows_are_written(year, tmp_path, cli):
    make_birdclef(tmp_path / "data", year, tests=0)
    outcome = cli("submit", tmp_path / "data", "-o", tmp_path / "s.csv", "--no-cv")
    assert outcome.status == 0 and "placeholder" in outcome.err
    written, sample = (pd.read_csv(tmp_path / f) for f in ("s.csv", "data/sample_submission.csv"))
    assert list(written) == list(sample) and written["row_id"].equals(sample["row_id"])


@pytest.mark.parametrize("year", [2021, 2026])
def test_a_saved_model_needs_no_training_audio(year, own, tmp_path, cli):
    folder = own(year)
    trained = mlsp.submit(folder)
    mlsp.train(folder, tmp_path / "m.mlsp")
    for part in ("train_audio", "train_short_audio", "train_soundscapes"):
        shutil.rmtree(folder / part, ignore_errors=True)
    saved = mlsp.submit(folder, model=tmp_path / "m.mlsp")
    np.testing.assert_allclose(
        saved.predictions[trained.predictions.columns], trained.predictions, atol=1e-5
    )
    if year == 2021:
        assert saved.table.equals(trained.table)
        assert (
            "not tuned for log_loss"
            in cli(
                "submit",
                folder,
                "--model",
                tmp_path / "m.mlsp",
                "--metric",
                "log_loss",
                "-o",
                tmp_path / "x.csv",
            ).err
        )
    for path in folder.glob("test_soundscapes/*.ogg"):
        path.unlink()
    outcome = cli("submit", folder, "--model", tmp_path / "m.mlsp", "-o", tmp_path / "s.csv")
    assert outcome.status == 0 and len(read_submission(tmp_path / "s.csv").scores) == 3


def test_a_damaged_soundscape_still_gets_its_rows(own, caplog):
    folder = own(2023)
    (folder / "test_soundscapes/soundscape_7.ogg").write_bytes(b"")
    whole = (folder / "test_soundscapes/soundscape_100.ogg").read_bytes()
    (folder / "test_soundscapes/soundscape_8.ogg").write_bytes(whole[: len(whole) // 2])
    table = mlsp.submit(folder, **QUICK).table.set_index("row_id")
    assert table.loc["soundscape_8_10"].any() and "soundscape_8.ogg" in caplog.text
    assert len(table) == 24 and not table.loc["soundscape_7_30"].any()
    assert "soundscape_7.ogg: the file is empty" in caplog.text


def test_copies_are_held_out_together_and_files_with_no_row_are_named(own):
    folder = own(2023)
    for name in ("XC17.ogg", "XC99.ogg"):
        shutil.copy(folder / "train_audio/007/XC2.ogg", folder / "train_audio/007" / name)
    folds = mlsp.cross_validate(folder, **QUICK).folds
    assert folds["007/XC2.ogg"] == folds["007/XC17.ogg"]
    assert "has no row for 1 file" in mlsp.check(folder).problems["message"][0]


def test_a_species_of_one_soundscape_scores_at_chance(own):
    path = own(2026) / "train_soundscapes_labels.csv"
    path.write_text(path.read_text().replace("lowbir1", f"lowbir1;{UNHEARD}", 1))
    result = mlsp.cross_validate(path.parent, features="encoder")
    assert result.per_species.set_index("species")["auc"][UNHEARD] == pytest.approx(0.5, abs=0.06)


def test_a_record_keeps_what_was_scored(years, tmp_path, caplog):
    folder = years(2021)[0]
    first = mlsp.submit(folder, tmp_path / "a.csv", layout="birdclef-soundscapes", **QUICK)
    again = mlsp.submit(folder, recipe=tmp_path / "a.record.json")
    assert again.validation.truth.equals(first.validation.truth) and "differs" not in caplog.text


def test_the_sample_given_by_name_still_gets_every_row(years):
    folder = years(2022)[0]
    like = mlsp.submit(folder, like=folder / "sample_submission.csv", **QUICK).table
    assert like.equals(mlsp.submit(folder, **QUICK).table) and len(like) == 48
    assert mlsp.submit(folder, wide=True, **QUICK).table.shape == (12, 5)


def test_a_recording_past_the_limit_for_a_clip_is_learnt_from(own, monkeypatch):
    folder = own(2023)
    monkeypatch.setattr("mlsp._plumbing.limits.TRAINING_CLIP_SECONDS", 20)
    write(folder / "train_audio/007/XC2.ogg", sound([[]] * 7 + [["high"]], [9]))
    result = mlsp.cross_validate(folder, features="encoder", folds=2)
    assert result.deciding_windows["007/XC2.ogg"][0].clip.start == 35


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("train.csv", "XC4.ogg", "XC44.ogg", "train.csv, line 6: there is no file '22961/XC44"),
        ("train.csv", "\n007,", "\n008,", "train.csv, line 4: '008' is not in taxonomy.csv"),
        ("train.csv", ",5,", ",50,", "train.csv, line 2: rating is 50"),
        ("train_soundscapes_labels.csv", "lowbir1", "lowbir", "line 2: 'lowbir' is not in"),
        ("train_soundscapes_labels.csv", "00:00:05", "soon", "line 2: its start and end are not"),
    ],
)
def test_faults_are_named_by_line(own, file, old, new, message):
    path = own(2026) / file
    path.write_text(path.read_text().replace(old, new))
    result = mlsp.check(path.parent)
    assert not result.ok and message in result.problems["message"][0]


def test_a_sample_whose_ids_lack_their_bird_is_refused(own):
    path = own(2022) / "sample_submission.csv"
    path.write_text(path.read_text().replace("_007_10", "_10"))
    assert "a scored bird" in mlsp.check(path.parent).problems["message"][0]


def test_the_real_tables(real, tmp_path):
    tables, folder = real / "birdclef", tmp_path / "data"
    shutil.copytree(tables / "2026", folder)
    focal = pd.read_csv(tables / "2022/train_metadata.csv").head(2).assign(primary_label="22961")
    focal.to_csv(folder / "train.csv", index=False)
    minute = write(tmp_path / "minute.ogg", sound([[]] * 12, [0])[::4], 5512)
    labelled = pd.read_csv(folder / "train_soundscapes_labels.csv")["filename"].unique()
    for name in [*("train_audio/" + focal["filename"]), *("train_soundscapes/" + labelled)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(minute, folder / name)
    dataset = mlsp.load_dataset(folder)
    assert len(dataset.soundscapes.labelled) == 1478 // 2 and len(dataset.species) == 234
    assert dataset.scientific_names["116570"] == "Caiman yacare" and CODES["mid"] in dataset.species
    table = mlsp.submit(dataset, **QUICK).table
    assert list(table) == list(pd.read_csv(folder / "sample_submission.csv"))
