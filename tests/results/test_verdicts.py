"""Which verdicts stand, which rows they speak for, and what a model learns from them."""

import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

import mlsp
from helpers import states, tape, write
from mlsp.data.joining import joined, load_together
from mlsp.results.detections import Detections
from reviewed_tables import outcomes, said, write_found, write_log

WRENS = [("a.wav", start, "Wren", 0.5) for start in (0, 5, 10)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_last_word_stands_and_undoing_takes_back_only_ones_own(tmp_path):
    log = [
        said("a.wav", 0, "Wren", "right"),
        said("a.wav", 0, "wren", "wrong"),
        said("a.wav", 5, "Wren", "right"),
        said("a.wav", 5, "Wren", "wrong", reviewer="bo"),
        said("a.wav", 5, "Wren", "undone", reviewer="bo"),
        said("a.wav", 10, "Wren", "unsure"),
        said("a.wav", 10, "Wren", "undone"),
    ]
    assert outcomes(write_found("f.csv", WRENS), write_log(tmp_path / "v.csv", log)) == "WR."


def test_a_species_named_instead_is_right_until_that_is_undone(tmp_path):
    table = write_found("f.csv", [("a.wav", 0, "Wren", 0.5), ("a.wav", 0, "Robin", 0.1)])
    log = [said("a.wav", 0, "Wren", "wrong", instead="Robin")]
    assert outcomes(table, write_log(tmp_path / "v.csv", log)) == "WR"
    log.append(said("a.wav", 0, "Wren", "undone"))
    assert outcomes(table, write_log(tmp_path / "v.csv", log)) == ".."


@pytest.mark.parametrize(
    ("start", "end", "verdict", "expected"),
    [
        (5.5, 10.5, "right", ".R."),
        (2.5, 7.5, "right", "..."),  # The call may be in either window.
        (6, 7, "right", ".R."),
        (6, 7, "wrong", "..."),  # The rest of the window was not heard.
        (0, 10, "wrong", "WW."),
        (0, 10, "right", "..."),
    ],
)
def test_a_verdict_carries_over_to_other_windows_only_as_far_as_it_is_sure(
    tmp_path, start, end, verdict, expected
):
    log = write_log(tmp_path / "v.csv", [said("a.wav", start, "Wren", verdict, end=end)])
    assert outcomes(write_found("f.csv", WRENS), log) == expected


def test_moved_audio_is_known_by_its_content_and_not_by_its_name(tmp_path):
    for seed, site in enumerate("AB"):
        write(tmp_path / "old" / site / "0500.wav", tape([[]], seed))
    rows = [(f"old/{site}/0500.wav", 0, "Wren", 0.5) for site in "AB"]
    digest = Detections(write_found("f.csv", rows)).digest(1)
    log = write_log(tmp_path / "v.csv", [said("old/B/0500.wav", 0, "Wren", "right", audio=digest)])
    shutil.move("old", "new")
    assert not Detections("f.csv").has_audio
    assert outcomes("f.csv", log, audio="new") == ".R"
    assert outcomes(write_found("g.csv", [("new/A/0500.wav", 0, "Wren", 0.5)]), log) == "."


@pytest.mark.parametrize("cut", ["a.wav,5,1", "a.wav,5,10,Wren,wro"])
def test_a_line_that_was_cut_short_costs_only_itself(tmp_path, cut):
    log = write_log(tmp_path / "v.csv", [("a.wav", 0, "Wren", "right")])
    log.write_text(log.read_text() + cut)
    assert outcomes(write_found("f.csv", WRENS), log) == "R.."


def test_a_log_that_r_has_saved_names_no_species_na(tmp_path):
    log = write_log(tmp_path / "v.csv", [("a.wav", 0, "Wren", "wrong")])
    pd.read_csv(log).to_csv(log, na_rep="NA")
    assert outcomes(write_found("f.csv", [WRENS[0], ("a.wav", 0, "NA", 0.5)]), log) == "W."


def test_faults_are_named_by_file_and_line(tmp_path):
    log = write_log(tmp_path / "v.csv", [("a.wav", 0, "Wren", "perhaps")], audio="a1")
    with pytest.raises(mlsp.MlspError, match=r"v.csv, line 2: the verdict is 'perhaps'"):
        outcomes(write_found("f.csv", WRENS), log)
    with pytest.raises(mlsp.MlspError, match=r"f.csv, line 5: the score is not from 0 to 1"):
        Detections(write_found("f.csv", [*WRENS, ("a.wav", 15, "Wren", 85)]))
    with pytest.raises(mlsp.MlspError, match="has no detections"):
        Detections(write_found("f.csv", []))


def test_both_readers_give_the_same_rows(tmp_path):
    rows = [("'-a.wav", 0, "NA", 0.25), ("b.wav", 2.5, "007", 0.5), ("b.wav", 5, "na", 1)]
    times = ["2024-05-02T05:00:00.000", "", "2024-05-01T05:00:00.000"]
    own = pd.read_csv(write_found("f.csv", rows, site="N", time=times), keep_default_na=False)
    text = own.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "g.csv").write_text(f"My season\n\n{text}", "utf-16")
    quick, careful = Detections("f.csv"), Detections("g.csv")
    pd.testing.assert_frame_equal(
        quick.rows, careful.rows, check_like=True, check_categorical=False
    )
    assert (quick.files, quick.species) == (["-a.wav", "b.wav"], ["007", "NA"])


def test_a_valid_column_in_the_table_itself_is_verdicts():
    assert outcomes(write_found("f.csv", WRENS, Valid=["", "no", "yes"])) == ".WR"


@pytest.fixture
def season(tmp_path):
    return write(tmp_path / "a.wav", tape([["low"], ["mid"], [], ["low", "high"]] * 3))


def test_a_verdict_speaks_only_for_its_own_species(season, tmp_path):
    log = [
        said("a.wav", 0, "low", "right"),
        said("a.wav", 5, "low", "wrong", instead="mid"),
        said("a.wav", 10, "high", "unsure"),
        said("a.wav", 10, "unknown-02", "right"),
        said("a.wav", 11, "mid", "wrong", end=11.2, low_hz=3000, high_hz=4000),
    ]
    dataset = mlsp.load_dataset(write_log(tmp_path / "v.csv", log))
    assert dataset.species == ["low", "mid"]
    assert states(dataset) == {"a.wav@0-5": "+?", "a.wav@5-10": "-+", "a.wav@10-15": "?-"}


def test_a_typed_table_of_right_and_wrong_is_verdicts_too(season, tmp_path):
    rows = "file,start,end,species,verdict\na.wav,0,5,low,right\na.wav,5,10,low,Wrong\n"
    (tmp_path / "v.csv").write_text(rows)
    assert list(states(mlsp.load_dataset(tmp_path / "v.csv")).values()) == ["+", "-"]


def test_a_common_name_is_the_species_that_has_it(tmp_path):
    log = write_log(tmp_path / "v.csv", [("a.wav", 5, "eurasian wren", "right")])
    assert outcomes(write_found("f.csv", WRENS, common_name="Eurasian Wren"), log) == ".R."


def test_joining_matches_names_and_lets_a_verdict_correct_a_label(season, tmp_path):
    (tmp_path / "labels.csv").write_text("file,start,end,labels\na.wav,0,5,WR RO\na.wav,5,10,\n")
    (tmp_path / "species.csv").write_text("code,scientific_name\nWR,T. troglodytes\nRO,\n")
    log = [
        ("a.wav", 0, "t. troglodytes", "wrong"),
        ("a.wav", 10, "T. troglodytes", "right"),
        ("a.wav", 10, "Owl", "right"),
    ]
    verdicts = mlsp.load_dataset(write_log(tmp_path / "v.csv", log))
    both = joined([verdicts, mlsp.load_dataset(tmp_path)])
    assert both.species == ["WR", "RO", "Owl"]
    assert list(states(both).values()) == ["-+-", "---", "+?+"]
    assert both.groups.nunique() == 1  # One file is never on both sides of a fold.


def test_two_models_are_compared_only_on_audio_that_neither_heard(cli, plain, season, tmp_path):
    truth = [True, False, False, True] * 3
    log = [
        said("a.wav", 1.5 * n, "low", "right" if is_low else "wrong", end=1.5 * n + 1.5)
        for n, is_low in enumerate(truth)
    ]
    options = "--features", "texture", "--folds", 2
    assert not cli("train", plain, "-o", "old.mlsp", *options).status
    early = write_log(tmp_path / "v.csv", log[:6])
    assert not cli("train", plain, early, "-o", "new.mlsp", *options).status
    old, new = (
        mlsp.load_model(name).species.set_index("species") for name in ("old.mlsp", "new.mlsp")
    )
    assert (new["positives"] - old["positives"]).to_dict() == {"high": 0, "low": 3, "mid": 0}
    assert "all of this audio was trained on" in cli("evaluate", "new.mlsp", early).err

    shifted = said("a.wav", 8, "low", "wrong", end=9.5)  # It overlaps the last that was learnt.
    later = write_log(tmp_path / "v.csv", [*log, shifted])
    cut = soundfile.read(plain / "audio/clip00.wav")[0]  # The recording that a label was cut from.
    write(tmp_path / "b.flac", np.concatenate([tape([[]], 9), 0.5 * cut]))
    later.write_text(later.read_text() + "b.flac,1.5,3,low,wrong\n")
    result = mlsp.evaluate("new.mlsp", later, against="old.mlsp")
    assert list(result.truth["low"]) == list(result.against.truth["low"]) == truth[6:]
    comparison = cli("evaluate", "new.mlsp", later, "--against", "old.mlsp", "--json").json()
    first = comparison["comparison"][0]
    assert first["change"] == pytest.approx(first["new"] - first["old"])
    assert np.isclose(first["old"], result.against.scores[first["metric"]])


def test_search_takes_the_log(season, tmp_path):
    example = write(tmp_path / "low.wav", tape([["low"]]))
    log = [
        ("a.wav", 0, "low", "wrong"),
        ("a.wav", 5, "low", "wrong"),
        ("a.wav", 5, "low", "undone"),
    ]
    found = mlsp.search(example, season, verdicts=write_log(tmp_path / "v.csv", log), window=5)
    scores = found.matches.set_index("start")["score"]
    assert scores[0] == 0 < scores[5]


def test_verdicts_on_a_network_s_names_hold_for_a_model_s(season, tmp_path):
    rows = [("a.wav", 5, "Troglodytes troglodytes", "right")]
    log = write_log(tmp_path / "v.csv", rows, common_name="wren")
    assert outcomes(write_found("f.csv", WRENS), log) == ".R."
    (tmp_path / "labels.csv").write_text("file,start,end,labels\na.wav,0,5,Wren\na.wav,10,15,\n")
    both = joined([mlsp.load_dataset(tmp_path / "labels.csv"), mlsp.load_dataset(log)])
    assert (both.species, list(states(both).values())) == (["Wren"], ["+", "-", "+"])


@pytest.mark.parametrize("named", ["examples/Low", "examples"])
def test_a_search_s_examples_go_with_its_verdicts(season, tmp_path, named):
    write(tmp_path / "examples/Low/1.wav", tape([["low"]]))
    log = write_log(
        tmp_path / "v.csv", [("a.wav", 0, "low", "right"), ("a.wav", 5, "low", "wrong")]
    )
    both = joined(load_together([tmp_path / named, log], mlsp.load_dataset))
    assert (both.species, list(states(both).values())) == (["Low"], ["+", "+", "-"])
    write(tmp_path / "season/1.wav", tape([[]]))
    with pytest.raises(mlsp.MlspError, match="season holds no labels"):
        load_together([tmp_path / "season", log], mlsp.load_dataset)


def test_evaluate_leaves_out_the_clips_of_a_folder_that_were_trained_on(model, own_plain):
    write(own_plain / "new.wav", tape([["low"]]))
    labels = own_plain / "labels.csv"
    labels.write_text(labels.read_text() + "new.wav,low,S0\n")
    shutil.rmtree(own_plain / "tables")
    assert list(mlsp.evaluate(model, own_plain).truth.index) == ["new.wav"]
