import shutil

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import tape, write
from mlsp.data.joined_ids import split_ids
from mlsp.data.same_ids import same_ids

ANSWERS = "file,Wren,22961,Jay_call\naudio/a.wav,1,0,0\naudio/b.wav,0,0,0\naudio/c.wav,0,1,1\n"
# The same guesses in each form: right for a and b, and one too many for c.
GUESSES = {"a": ["Wren"], "b": [], "c": ["Wren", "22961", "Jay_call"]}
SPECIES = GUESSES["c"]
CELLS = [(key, name, name in found) for key, found in GUESSES.items() for name in SPECIES]
ENTRIES = {
    "wide": "clip;wren;22961;jay_call\nA;1;0;0\nB;0,0;0;0\nC;1;1;1\n",
    "indexed": ",name,Wren,22961,Jay_call\n0,a.wav,1,0,0\n1,b.wav,0,0,0\n2,c.wav,1,1,1\n",
    "by R": '"","clip","Wren","X22961","Jay_call"\n"3",c,T,T,T\n"1",a,T,F,F\n"2",b,F,F,F\n',
    "id last": "labels,clip\nWren,a\nNA,b\nWren 22961 Jay_call,c\n",
    "long": "recording,bird,p\n" + "".join(f"{k},{s},{int(v)}\n" for k, s, v in CELLS),
    "joined": "row_id,target\n" + "".join(f"{k}_{s},{v}\n" for k, s, v in CELLS),
    "labels": "row_id,birds\na,Wren\nb,nocall\nc,Wren 22961 Jay_call\n",
    "tags": "My entry\n\nfname,tags\na.wav,wren\nb.wav,\nc.wav,Wren;22961;Jay_call\n",
}


@pytest.fixture
def entries(tmp_path):
    (tmp_path / "entries").mkdir()
    for name, text in ENTRIES.items():
        (tmp_path / f"entries/{name}.csv").write_text(text)
    (tmp_path / "answers.csv").write_text(ANSWERS)
    return tmp_path / "entries"


@pytest.mark.parametrize("form", ENTRIES)
def test_every_form_scores_alike(form, entries):
    scores = mlsp.score(entries / f"{form}.csv", entries.parent / "answers.csv").scores
    assert (scores["row_f1"], scores["hamming_loss"]) == pytest.approx(((1 + 1 + 0.8) / 3, 1 / 9))


@pytest.mark.parametrize("form", sorted(ENTRIES.keys() - {"by R"}))
def test_every_form_serves_as_answers(form, entries):
    scores = mlsp.score(entries.parent / "answers.csv", entries / f"{form}.csv").scores
    assert scores["row_f1"] == pytest.approx(2.8 / 3)


def test_a_species_that_the_answers_never_name_is_a_false_alarm(tmp_path):
    (tmp_path / "a.csv").write_text("row_id,birds\nx_5,22961\nx_10,nocall\n")
    (tmp_path / "s.csv").write_text("row_id,22961,owl\nx_5,0.9,0.8\nx_10,0.1,0.2\n")
    assert mlsp.score(tmp_path / "s.csv", tmp_path / "a.csv").scores["row_f1"] == pytest.approx(
        5 / 6
    )


def test_row_numbers_are_not_taken_for_ids(tmp_path):
    (tmp_path / "a.csv").write_text("clip,Wren\n1,1\n2,0\n3,0\n")
    (tmp_path / "s.csv").write_text('"","clip","Wren"\n1,3,0.1\n2,2,0.2\n3,1,0.9\n')
    assert mlsp.score(tmp_path / "s.csv", tmp_path / "a.csv").scores["micro_auc"] == 1


@pytest.mark.parametrize("metric", ["padded_cmap", "row_f1", "log_loss"])
def test_with_labels_as_answers_neither_rivals_nor_private_rows_move_a_score(tmp_path, metric):
    (folder := tmp_path / "entries").mkdir()
    (folder / "a.csv").write_text("id,wren,jay\n1,0.9,0.6\n2,0.4,0.1\n3,0.2,0.7\n")
    boards = []
    for private in ("jay", "owl"):
        answers = f"id,birds,Usage\n1,wren,Public\n2,nocall,Public\n3,{private},Private\n"
        (tmp_path / "key.csv").write_text(answers)
        boards.append(mlsp.leaderboard(folder, tmp_path / "key.csv", public=True, metric=metric))
        (folder / "b.csv").write_text("id,wren,jay,x\n1,0.9,0.6,0\n2,0.4,0.1,0\n3,0.2,0.7,0\n")
    assert boards[1].table["public"].tolist() == 2 * boards[0].table["public"].tolist()


def test_a_sample_keeps_a_species_that_the_data_lacks(plain, tmp_path, caplog):
    (tmp_path / "s.csv").write_text("itemid,low,dodo\nclip36,0,0\n")
    table = mlsp.submit(plain, recipe="frequency-order", like=tmp_path / "s.csv").table
    assert table["dodo"][0] == 0 < table["low"][0] and "which score 0: dodo" in caplog.text
    (tmp_path / "s.csv").write_text("itemid,hasbird\nclip36,0\n")
    entry = mlsp.submit(plain, recipe="frequency-order", like=tmp_path / "s.csv")
    assert entry.table["hasbird"][0] == entry.predictions.iloc[0].max()


def test_a_blend_mixes_forms_and_takes_the_first(entries):
    files = [entries / "labels.csv", entries.parent / "answers.csv"]
    assert mlsp.blend(files, weights=[1, 2])["birds"].tolist() == [
        "Wren",
        "nocall",
        "22961 Jay_call",
    ]
    wide = mlsp.blend([files[1], entries / "joined.csv", files[0]])
    assert wide["Wren"].tolist() == pytest.approx([1, 0, 2 / 3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "id,birds\n1,Wren\n2,Wren\n",
            r"none of its ids .* 'id' it has 1, 2, where that has audio/a.wav",
        ),
        ("id,birds\na,Wern\nb,\nc,\n", r"line 2: 'Wern' is not in the species list"),
        ("id,birds\na,Wren?\nb,\nc,\n", r"line 2: 'Wren\?' is not a list"),
        ("row_id,target\na_Wren,True\na_22961,Maybe\n", r"line 3: target of 'a_22961' is 'Maybe'"),
    ],
)
def test_faults_are_named(entries, text, message):
    (entries / "bad.csv").write_text(text)
    with pytest.raises(mlsp.MlspError, match=message):
        mlsp.score(entries / "bad.csv", entries.parent / "answers.csv")


def test_ids_match_only_where_one_fits():
    ids = ["north/a.wav", "south/a.wav", "north/b.wav", "c.ogg@5-10"]
    names = ["a", "data/South\\A.WAV", "south/b", "c_10"]
    assert same_ids(names, ids) == [None, "south/a.wav", None, "c.ogg@5-10"]
    assert same_ids(["b", "b.wav"], ids) == [None, None]


def test_joined_ids_with_no_list_of_species():
    ids = [
        f"soundscape_{n}_{bird}_{end}"
        for n in (1, 22)
        for bird in ("omao", "iiwi")
        for end in (5, 10)
    ]
    recordings, species = split_ids(ids, None)
    assert (recordings[-1], species[-1]) == ("soundscape_22_10", "iiwi")
    assert split_ids(["north_1", "north_2", "south_1", "south_2"], None) is None


def test_a_class_hands_in_every_form_and_sees_only_the_public_part(contest, tmp_path, cli):
    hosted = mlsp.split(contest, tmp_path / "handout", public_share=0.7, seed=0)
    entries, options = tmp_path / "entries", {"features": "texture"}
    scores = mlsp.submit(hosted.folder, entries / "numbered.csv", **options).predictions
    scores.rename_axis("recording").iloc[:, ::-1].to_csv(entries / "wide.csv")
    scores.stack().rename_axis(["id", "species"]).rename("score").to_csv(entries / "long.csv")
    cells = [" ".join(scores.columns[row]) for row in scores.to_numpy() > 0.5]
    pd.DataFrame({"row_id": scores.index, "birds": cells}).to_csv(
        entries / "labels.csv", index=False
    )
    arguments = ("--answers", hosted.answers, "--public", "--metric", "hamming_loss", "--json")
    board = cli("leaderboard", entries, *arguments).json()
    assert not board["invalid"] and len(board["entries"]) == 4
    assert len({row["public"] for row in board["entries"]}) == 1
    assert not any("private" in name for name in board["entries"][0])
    mixed = mlsp.blend([entries / "wide.csv", entries / "numbered.csv"]).set_index("recording")
    np.testing.assert_allclose(mixed[scores.columns], scores, atol=1e-9)
    shutil.rmtree(hosted.folder)
    with pytest.raises(mlsp.MlspError, match=r"Put the data's species_list\.txt beside"):
        mlsp.score(entries / "wide.csv", hosted.answers)


def test_the_folders_own_sample_is_followed_with_tuned_thresholds(plain_with_truth, own_plain):
    truth = plain_with_truth[1].iloc[36:]
    rows = "".join(f"clip{number},nocall\n" for number in range(36, 48))
    (own_plain / "sample_submission.csv").write_text("clip,birds\n" + rows)
    entry = mlsp.submit(own_plain)
    assert entry.validation.metric.name == "row_f1"
    expected = [" ".join(sorted(truth.columns[row])) or "nocall" for row in truth.to_numpy()]
    assert (entry.table["birds"] == expected).sum() >= 11
    assert "file" in mlsp.submit(own_plain, recipe="frequency-order", wide=True).table


def test_decisions_come_from_thresholds_that_suit_the_scores(plain, tmp_path):
    """Each species' frequency is under a half, and for row F1 it pays to name them all the same."""
    (tmp_path / "s.csv").write_text("file,birds\nclip36,nocall\n")
    options = {"recipe": "frequency-order", "like": tmp_path / "s.csv"}
    assert mlsp.submit(plain, **options).table["birds"][0] != "nocall"
    assert mlsp.submit(plain, metric="hamming_loss", **options).table["birds"][0] == "nocall"


def test_a_sample_whose_ids_are_strangers_shows_both(plain, tmp_path):
    (tmp_path / "s.csv").write_text("key,low\nrec-1,0\n")
    with pytest.raises(mlsp.MlspError, match=r"rec-1\. The hidden ones are named audio/clip36"):
        mlsp.submit(plain, like=tmp_path / "s.csv")


def test_a_saved_model_follows_a_sample_of_windows_in_plain_audio(model, tmp_path):
    write(tmp_path / "test/dawn.wav", tape([["low"], [], ["mid"], ["mid"]]))
    (tmp_path / "sample_submission.csv").write_text("row_id,low,mid\ndawn_3,0,0\ndawn_6,0,0\n")
    table = mlsp.submit(tmp_path, model=model).table.set_index("row_id")
    assert (table > 0.5).to_numpy().tolist() == [[True, False], [False, True]]
