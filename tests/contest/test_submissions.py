import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import PLUGIN

QUICK = ("--features", "texture")


def test_submit_and_score_in_the_contest_form(contest, tmp_path, cli):
    assert (
        cli("submit", contest, "-o", tmp_path / "s.csv", *QUICK, "--json").json()["rows"] == 8 * 19
    )
    table, answers = pd.read_csv(tmp_path / "s.csv"), contest.parent / "answers.csv"
    assert list(table) == ["Id", "Probability"]
    hidden = [int(item.id) for item in mlsp.load_dataset(contest).hidden]
    assert list(table["Id"]) == [
        100 * recording + species for recording in hidden for species in range(19)
    ]
    scores = cli("score", tmp_path / "s.csv", "--answers", answers, "--json").json()
    assert {
        "micro_auc",
        "macro_auc",
        "mean_average_precision",
        "hamming_loss",
        "rank_loss",
        "one_error",
        "coverage",
    } < set(scores)
    assert "place_2013" not in scores
    old = pd.DataFrame(
        {
            "rec_id": table["Id"] // 100,
            "species": table["Id"] % 100,
            "probability": table["Probability"],
        }
    )
    old[::-1].to_csv(tmp_path / "old.csv", index=False)
    assert mlsp.score(tmp_path / "old.csv", answers).scores["micro_auc"] == scores["micro_auc"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("100,0.5\n101,0.5\n200,0.5", "1 missing ids: 201"),
        ("100,0\n101,0\n200,0\n201,0\n305,0", "1 extra ids: 305"),
        ("100,0\n101,0\n200,0\n201,0\n101,0", "line 6: id 101 is repeated from line 3"),
        ("100,0\n101,NaN\n200,0\n201,0", "line 3: Probability of '101' is 'NaN'"),
        ("100,0\n101,\n200,0\n201,0", "line 3: Probability of '101' is empty"),
        ("100,0\n101,0\n200,1.5\n201,0", "line 4: Probability of '200' is 1.5, outside [0, 1]"),
    ],
)
def test_score_refuses_and_names(tmp_path, cli, rows, message):
    (tmp_path / "a.csv").write_text("Id,Probability\n100,1\n101,0\n200,0\n201,1\n")
    (tmp_path / "s.csv").write_text(f"Id,Probability\n{rows}\n")
    outcome = cli("score", tmp_path / "s.csv", "--answers", tmp_path / "a.csv")
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_a_wide_file_names_its_missing_rows_and_columns(tmp_path):
    (tmp_path / "a.csv").write_text("file,wren,jay\na,1,0\nb,0,1\n")
    (tmp_path / "s.csv").write_text("file,Wren\na,1\nc,0\n")
    with pytest.raises(mlsp.MlspError, match=r"2 missing ids: b, column jay; 1 extra ids: c"):
        mlsp.score(tmp_path / "s.csv", tmp_path / "a.csv")


def test_like_follows_a_sample_long_or_wide(plain, tmp_path):
    samples = {
        "wide": "MID,File,low\n,audio\\clip47.wav,\n,audio/clip36.wav,\n",
        "long": "file,species,score\naudio/clip47.wav,mid,0\naudio/clip36.wav,Low,0\n",
    }
    found = {}
    for name, text in samples.items():
        (tmp_path / name).write_text(text)
        found[name] = mlsp.submit(plain, features="texture", like=tmp_path / name)
    scores = found["wide"].predictions
    assert list(found["wide"].table) == ["MID", "File", "low"]
    assert list(found["wide"].table.iloc[0]) == [
        scores["mid"].iloc[-1],
        "audio\\clip47.wav",
        scores["low"].iloc[-1],
    ]
    assert list(found["long"].table.iloc[1]) == ["audio/clip36.wav", "Low", scores["low"].iloc[0]]
    (tmp_path / "bad").write_text("file,owl\naudio/clip47.wav,0\n")
    with pytest.raises(mlsp.MlspError, match="species that are not predicted: owl"):
        mlsp.submit(plain, like=tmp_path / "bad")


def test_a_submission_is_never_silently_replaced(plain, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [cli("submit", plain, *QUICK, "--json").json()["file"] for _ in range(2)]
    assert names[1] == names[0].replace(".csv", "-2.csv")
    (tmp_path / "s.csv").write_text("precious")
    assert "--force" in cli("submit", plain, "-o", "s.csv", *QUICK).err
    assert (tmp_path / "s.csv").read_text() == "precious"
    assert cli("submit", plain, "-o", "s.csv", "--force", *QUICK).status == 0


def test_the_record_reproduces_the_submission(plain, own_plain, tmp_path, cli):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "sample.csv").write_text("file,mid\naudio/clip40.wav,0\n")
    options = (
        "--features",
        "crest,templates",
        "--plugin",
        tmp_path / "mine.py",
        "--seed",
        7,
        "--like",
        tmp_path / "sample.csv",
    )
    cli("submit", plain, "-o", tmp_path / "out/a.csv", *options)
    record = tmp_path / "out/a.record.json"
    saved = json.loads(record.read_text())
    assert (saved["seed"], saved["recipe"]["sample_rate"], "numpy" in saved["versions"]) == (
        7,
        22_050,
        True,
    )
    assert str(tmp_path) not in record.read_text()
    assert (
        "differs" not in cli("submit", own_plain, "--recipe", record, "-o", tmp_path / "b.csv").err
    )
    assert (tmp_path / "b.csv").read_bytes() == (tmp_path / "out/a.csv").read_bytes()
    shutil.copy(own_plain / "audio/clip00.wav", own_plain / "audio/clip01.wav")
    assert (
        "The data differs"
        in cli("submit", own_plain, "--recipe", record, "-o", tmp_path / "c.csv").err
    )


def test_blend_aligns_by_id(tmp_path, cli):
    (tmp_path / "a.csv").write_text("id,wren,jay\n=x,0.2,1\ny,0.4,0\n")
    (tmp_path / "b.csv").write_text("id,Jay,wren\ny,1,0.8\n=x,0,0.6\n")
    cli(
        "blend",
        tmp_path / "a.csv",
        tmp_path / "b.csv",
        "--weight",
        3,
        "--weight",
        1,
        "-o",
        tmp_path / "c.csv",
    )
    assert (tmp_path / "c.csv").read_text() == "id,wren,jay\n=x,0.3,0.75\ny,0.5,0.25\n"


def test_contest_ids_cannot_hold_more_than_100_species(contest):
    dataset = mlsp.load_dataset(contest)
    labels = pd.DataFrame(np.eye(8, 101, dtype=bool), dataset.labels.index).add_prefix("s")
    crowded = replace(dataset, labels=labels, class_ids=list(range(101)))
    with pytest.raises(mlsp.MlspError, match=r"more than 100 species.*--wide"):
        mlsp.submit(crowded, recipe="frequency-order")
    assert mlsp.submit(crowded, recipe="frequency-order", wide=True).table.shape == (8, 102)
