import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

import mlsp
from helpers import song, write


def test_a_split_can_be_entered_and_scored(plain, tmp_path):
    contest = mlsp.split(plain, tmp_path / "class", seed=0)
    assert contest.assignments["part"].value_counts().to_dict() == pytest.approx(
        {"Train": 18, "Private": 12, "Public": 6}, abs=2
    )
    assert contest.answers == tmp_path / "class-answers.csv"
    original, handout = (
        {item.id: item for item in mlsp.load_dataset(d).items} for d in (plain, contest.folder)
    )
    for old, new in contest.assignments[["original", "id"]].to_numpy():
        np.testing.assert_array_equal(handout[new].clip.raw(), original[old].clip.raw())
        np.testing.assert_allclose(
            handout[new].tables["hints"].values, original[old].tables["hints"].values
        )
    mlsp.submit(contest.folder, tmp_path / "s.csv", like=contest.folder / "sample_submission.csv")
    assert mlsp.score(tmp_path / "s.csv", contest.answers).scores["micro_auc"] > 0.9
    again = mlsp.split(plain, tmp_path / "again", seed=contest.seed)
    assert again.assignments.equals(contest.assignments)


def test_nothing_gives_the_answers_away(tmp_path):
    for number in range(12):
        name = ["wren", "thrush"][number % 2]
        (tmp_path / "data" / name).mkdir(parents=True, exist_ok=True)
        with soundfile.SoundFile(
            tmp_path / f"data/{name}/{name}{number}.wav", "w", 22_050, 1
        ) as file:
            file.comment = f"a {name}"
            file.write(song([], number))
    (tmp_path / "data/events.csv").write_text("file,start,end,label\nwren/wren0.wav,0,1,wren\n")
    contest = mlsp.split(tmp_path / "data", tmp_path / "class")
    files = [path for path in contest.folder.rglob("*") if path.is_file()]
    telling = {
        path.name
        for path in files
        for word in (b"wren", b"thrush")
        if word in path.read_bytes() + bytes(path)
    }
    assert telling == {"labels.csv", "species.csv", "sample_submission.csv"}
    labels = pd.read_csv(contest.folder / "labels.csv", index_col="file")["labels"]
    assert set(labels[pd.read_csv(contest.answers)["file"]]) == {"?"}
    assert not contest.assignments["original"].is_monotonic_increasing


def test_sites_and_copies_stay_on_one_side(own_plain, tmp_path):
    for row in range(1, 6):
        shutil.copy(own_plain / "audio/clip00.wav", own_plain / f"audio/clip{3 * row:02}.wav")
    for group_by, rows in (("group", slice(0, 16, 3)), ("site", slice(1, None, 3))):
        parts = mlsp.split(
            own_plain, tmp_path / group_by, group_by=group_by
        ).assignments.sort_values("original")["part"]
        assert (parts[rows] == "Train").nunique() == 1


def test_a_contest_stays_in_its_layout(contest, tmp_path):
    made = mlsp.split(contest, tmp_path / "class")
    handout = mlsp.load_dataset(made.folder)
    assert (handout.layout, len(handout.items)) == ("contest", 8)
    assert not any(item.mask for item in handout.items if item.id not in handout.labels.index)
    assert list(pd.read_csv(made.answers)) == ["Id", "Probability", "Usage"]


def test_answers_stay_outside(plain, tmp_path):
    with pytest.raises(mlsp.MlspError, match="inside the folder to hand out"):
        mlsp.split(plain, tmp_path / "class", answers=tmp_path / "class/a.csv")


def test_the_working_directory_can_be_the_handout(plain, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    mlsp.split(plain, ".")
    assert len(mlsp.load_dataset(".").items) == 36


def test_a_split_names_a_mistyped_species_and_stays_out_of_the_folders(tmp_path, caplog):
    for number, name in enumerate(["Wren", "background"] * 4 + ["Wern"]):
        write(tmp_path / f"clips/{name}/{number}.wav", song([], number))
    with pytest.raises(mlsp.MlspError, match="would be read as part of it"):
        mlsp.split(tmp_path / "clips", tmp_path / "clips/handout")
    contest = mlsp.split(tmp_path / "clips", tmp_path / "handout")
    assert "recording holds: Wern." in caplog.text
    assert "sample_submission.csv" in (contest.folder / "README.md").read_text()
