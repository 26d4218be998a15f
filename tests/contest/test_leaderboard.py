import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mlsp
from mlsp.contest import mlsp2013


@pytest.fixture
def entries(tmp_path):
    """One entry is perfect in public and poor in private, and the other is steady."""
    random = np.random.default_rng(0)
    truth = pd.DataFrame(
        random.integers(2, size=(60, 3)), [f"r{n}" for n in range(60)], list("abc")
    )
    public = np.arange(60) < 20
    truth.assign(Usage=np.where(public, "Public", "Private")).to_csv(
        tmp_path / "answers.csv", index_label="id"
    )
    noise = random.random(truth.shape)
    scores = {
        "overfit.csv": truth.where(np.tile(public[:, None], 3), noise),
        "steady.csv": (truth + 2 * noise) / 3,
    }
    for name, frame in scores.items():
        frame.round(1).to_csv(tmp_path / name, index_label="id")
    (tmp_path / "broken.csv").write_text("id,a,b,c\nr0,2,0,0\n")
    return tmp_path, truth[20:], scores["steady.csv"][20:].round(1)


def test_ranks_moves_and_invalid_files(entries):
    folder, truth, steady = entries
    board = mlsp.leaderboard(folder, folder / "answers.csv")
    assert board.table[
        ["submission", "public_rank", "private_rank", "move"]
    ].to_numpy().tolist() == [["steady.csv", 2, 1, 1], ["overfit.csv", 1, 2, -1]]
    top = board.table.iloc[0]
    assert top["private"] == pytest.approx(roc_auc_score(truth, steady, average="micro"))
    assert top["private_low"] < top["private"] < top["private_high"]
    assert board.table["wins"].sum() == pytest.approx(1)
    assert board.invalid.to_numpy().tolist() == [
        ["broken.csv", "line 2: a of 'r0' is 2, outside [0, 1]."]
    ]


def test_public_output_does_not_depend_on_private_answers(entries, cli, tmp_path_factory):
    folder, page = entries[0], tmp_path_factory.mktemp("page") / "p.html"
    seen = []
    for _ in range(2):
        arguments = "leaderboard", folder, "--answers", folder / "answers.csv", "--public"
        seen.append(
            (cli(*arguments, "--report", page).out, cli(*arguments, "--json").out, page.read_text())
        )
        answers = pd.read_csv(folder / "answers.csv")
        answers.loc[20:, list("abc")] = 1 - answers.loc[20:, list("abc")]
        answers.to_csv(folder / "answers.csv", index=False)
    assert seen[0] == seen[1]


def test_without_usage_a_seeded_third_is_public(entries):
    folder = entries[0]
    pd.read_csv(folder / "answers.csv").drop(columns="Usage").to_csv(
        folder / "answers.csv", index=False
    )
    boards = [mlsp.leaderboard(folder, folder / "answers.csv", seed=seed) for seed in (0, 0, 1)]
    assert len(boards[0].truth) == 40
    assert boards[0].table.equals(boards[1].table)
    assert not boards[0].table.equals(boards[2].table)


def test_places_in_the_2013_table():
    assert len(mlsp2013.SCORES) == 81
    truth = pd.DataFrame({"bird": [True] + [False] * 100})
    # The one positive beats so many of the hundred negatives.
    entries = (pd.DataFrame({"bird": [wins - 0.5, *range(100)]}) for wins in (96, 86, 50, 0))
    assert [mlsp2013.place(truth, entry) for entry in entries] == [1, 45, 74, 82]


def test_the_demo(tmp_path, cli, monkeypatch):
    from mlsp.bags.unsupervised import MedianClipping
    from mlsp.recipes import resolve

    monkeypatch.setattr(resolve, "DEFAULT_SEGMENTER", MedianClipping())
    board = cli("demo", "--out", tmp_path / "d", "--recordings", 40, "--json").json()
    assert len({entry["private"] for entry in board["entries"]}) == 6
    assert "synthetic" in board["notes"][-1]
    assert cli("demo", "--out", tmp_path / "d", "--recordings", 40, "--json").json() == board
    assert "not an empty folder" in cli("demo", "--out", tmp_path / "d").err


def test_a_scaled_copy_is_pointed_out(entries):
    folder = entries[0]
    (pd.read_csv(folder / "steady.csv", index_col=0) / 2).to_csv(folder / "copy.csv")
    notes = mlsp.leaderboard(folder, folder / "answers.csv", resamples=20).notes
    assert [note for note in notes if "same" in note] == [
        "Nearly the same scores, scale aside: copy.csv, steady.csv."
    ]


def test_private_scores_do_not_replace_the_published_page(entries, tmp_path_factory):
    folder, page = entries[0], tmp_path_factory.mktemp("site") / "board.html"
    public, private = (
        mlsp.leaderboard(folder, folder / "answers.csv", public=public, resamples=20)
        for public in (True, False)
    )
    mlsp.write_report(public, page)
    mlsp.write_report(public, page)
    with pytest.raises(mlsp.MlspError, match="--force"):
        mlsp.write_report(private, page)
    assert "private rank" not in page.read_text()
