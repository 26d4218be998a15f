import shutil

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import RATE, count_pieces, raven_table, song, tape, write, write_onnx
from mlsp.inference.descriptions import record_type
from mlsp.survey import grouping
from mlsp.survey.likeness import Matcher, Query, Space

HEARD = [["low"], [], ["mid"], ["high"], ["low", "high"], [], ["mid"], ["mid", "low"], ["high"], []]
SITES = {"north": "20240501_050000", "south": "20240502_190000"}


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searched") / "season"
    for seed, (site, time) in enumerate(SITES.items()):
        write(folder / site / f"{time}.wav", tape(HEARD, seed))
    return folder


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The examples of low share nothing else."""
    folder = tmp_path_factory.mktemp("examples")
    for seed, others in enumerate([["mid"], ["high"], []]):
        write(folder / "low" / f"{seed}.wav", song(["low", *others], seed))
        write(folder / "high" / f"{seed}.wav", song(["high"], seed + 10, rate=44_100), 44_100)
    return folder


@pytest.fixture(scope="module")
def search(season, tmp_path_factory):
    store = tmp_path_factory.mktemp("sounds")

    def run(examples, paths=season, **options):
        return mlsp.search(examples, paths, **{"window": 1.5, "top": 6, "store": store} | options)

    return run


def is_all_right(matches):
    return all(row.species in HEARD[round(row.start / 1.5)] for row in matches.itertuples())


def test_what_the_examples_share_is_found_first(search, examples):
    found = search(examples).matches
    assert list(found.columns) == ["file", "start", "end", "species", "score", "site", "time"]
    assert list(found["species"]) == ["high"] * 6 + ["low"] * 6
    assert is_all_right(found)
    assert set(found["site"]) == set(SITES)
    everything = search(examples, top=0, only="LOW").matches
    assert len(everything) == 20 and everything["score"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(everything.head(6), found.tail(6).reset_index(drop=True))


def test_a_box_picks_its_sound_out_of_a_window(search, season, tmp_path):
    shutil.copy(season / "north/20240501_050000.wav", tmp_path / "a.wav")
    (tmp_path / "boxes.csv").write_text(
        "File;Start;End;Label;Low_Hz;High_Hz\na.wav;6;7,5;low;1500;2800\n"
    )
    columns = "Low Freq (Hz)\tHigh Freq (Hz)\tSpecies"
    raven = raven_table(
        tmp_path / "a.selections.txt", (6, 7.5, 8000, 10_000, "high"), columns=columns
    )
    for table in (tmp_path / "boxes.csv", raven):
        assert is_all_right(search(table, top=4).matches)


def test_verdicts_settle_what_an_example_leaves_open(search, season, tmp_path):
    both = write(tmp_path / "high.wav", song(["low", "high"], 7))
    first = search(both, top=0).matches
    heard = [HEARD[round(start / 1.5)] for start in first["start"]]
    is_reviewed = (first["site"] == "north") & np.array([len(names) == 1 for names in heard])
    verdicts = np.where(["high" in names for names in heard], "yes", "no")
    first.assign(Valid=np.where(is_reviewed, verdicts, "")).to_csv(tmp_path / "v.csv", index=False)
    assert is_all_right(search(both, verdicts=tmp_path / "v.csv").matches)
    unnamed = pd.read_csv(tmp_path / "v.csv").drop(columns="species")
    again = search(both, verdicts=unnamed, top=0).matches
    assert (
        is_all_right(again.head(6))
        and (again["score"] == 0).sum() == (unnamed["Valid"] == "no").sum()
    )
    with pytest.raises(mlsp.MlspError, match="no verdict is about high"):
        search(both, verdicts=unnamed.assign(species="renamed"))
    first.to_csv(tmp_path / "none.csv")
    with pytest.raises(mlsp.MlspError, match="has no verdicts"):
        search(both, verdicts=tmp_path / "none.csv")


def test_a_wildcard_gives_several_examples(examples, season, tmp_path, cli):
    ran = cli("search", *sorted(examples.glob("low/*.wav")), season, "-o", tmp_path / "a.csv")
    assert "(3 examples)" in ran.err and "from 2 files" in ran.out


def test_audio_is_described_once(search, examples, season, tmp_path, monkeypatch):
    own, store = shutil.copytree(season, tmp_path / "season"), tmp_path / "store"
    scored = count_pieces(monkeypatch)
    first = search(examples, own, store=store).matches
    assert len(scored) == 2
    (shard,) = store.rglob("*.sounds")
    shard.write_bytes(shard.read_bytes()[:-100] + bytes(100))
    pd.testing.assert_frame_equal(search(examples, own, store=store).matches, first)
    write(own / "east/new.wav", song(["low"], 3))
    assert search(examples, own, store=store).files == 3
    assert len(scored) == 3
    write(own / "east/new.wav", np.zeros(RATE))
    assert search(examples, own, store=store, top=0).matches["score"].iloc[-1] == 0


def test_the_command_skips_what_it_cannot_read(examples, season, tmp_path, cli):
    (tmp_path / "bad.wav").write_text("no audio")
    page, table = tmp_path / "a.html", tmp_path / "a.csv"
    ran = cli(
        "search",
        examples / "low",
        season,
        tmp_path / "bad.wav",
        "-o",
        table,
        "--top",
        2,
        "--report",
        page,
    )
    assert ran.status == 3 and "bad.wav" in ran.out
    assert list(pd.read_csv(table)["species"]) == ["low", "low"]
    assert page.read_text().count("<audio") == 2


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("gone.wav,0,1,x", "line 2: there is no file 'gone.wav'"),
        ("a.wav,5,6,x", "line 2: 5 to 6 s is not within"),
        ("a.wav,0,1,noise", "no example of any sound"),
        ("silent.wav,0,1,x", "no sound in the examples of x"),
    ],
)
def test_bad_examples_are_named(search, tmp_path, rows, cause):
    write(tmp_path / "a.wav", song([]))
    write(tmp_path / "silent.wav", np.zeros(RATE))
    (tmp_path / "boxes.csv").write_text(f"file,start,end,label\n{rows}\n")
    with pytest.raises(mlsp.MlspError, match=cause):
        search(tmp_path / "boxes.csv")


def test_a_network_can_stand_in_for_the_encoder(search, season, tmp_path):
    pytest.importorskip("onnx")
    write_onnx(network := tmp_path / "net.onnx")
    (tmp_path / "one.csv").write_text(
        f"file,start,end\n{season}/south/{SITES['south']}.wav,3,4.5\n"
    )
    best = search(tmp_path / "one.csv", weights=network).matches.iloc[0]
    assert (best["site"], best["start"], best["species"]) == ("south", 3, "one")


def test_the_kernel_agrees_with_plain_numpy():
    random = np.random.default_rng(0)
    records = np.zeros(200, record_type(64))
    records["codes"], records["scale"] = random.integers(-127, 128, (200, 64)), random.random(200)
    windows, space = np.sort(random.integers(0, 50, 200)), Space.of(records)
    points = space.points(records)
    queries = [Query(points[:count], random.random(count)) for count in (3, 37)]
    numbers, likeness = Matcher(space, queries).likeness(records, windows)
    expected = [
        [
            (points[windows == number] @ query.probes.T).max(axis=0) @ query.shares
            for query in queries
        ]
        for number in np.unique(windows)
    ]
    assert list(numbers) == list(np.unique(windows))
    np.testing.assert_allclose(likeness, expected, atol=1e-4)


def test_later_rounds_find_a_rare_group(monkeypatch):
    monkeypatch.setattr(grouping, "_SAMPLE", 100)
    kinds = np.repeat([0, 1, 2], [3000, 2000, 10])
    points = np.eye(8)[kinds] + np.random.default_rng(0).normal(0, 0.05, (len(kinds), 8))
    groups, _ = grouping.group_sounds(
        points.__getitem__, np.arange(len(kinds)), np.ones(len(kinds)), 0
    )
    assert len(set(zip(kinds, groups, strict=True))) == len(set(groups) - {grouping.NO_GROUP}) == 3


def test_discovery_leaves_out_what_a_model_knows_and_its_groups_can_be_used(plain, tmp_path, cli):
    data = mlsp.load_dataset(plain)
    known = data.labels[~data.labels["mid"]].drop(columns="mid")
    clips = {key: plain / key for key in known.index}
    model = tmp_path / "known.mlsp"
    mlsp.train(mlsp.Dataset.from_clips(clips, known), model, folds=2)
    for number, name in enumerate(["mid", "low", "high", None] * 4):
        hour = f"20240501_{5 + number % 2:02}{number:02}00"
        write(
            tmp_path / f"season/ridge/{name}_{hour}.wav", song([name] if name else [], 900 + number)
        )
    season, groups, table = tmp_path / "season", tmp_path / "groups", tmp_path / "d.csv"
    store = "--store", tmp_path / "store"

    everything = mlsp.discover(season, store=store[1]).sounds
    assert (everything.groupby("species")["low_hz"].median().head(3) // 3000).sum() == 0 + 1 + 2
    ran = cli(
        "discover", season, "--model", model, "-o", table, "--clips", groups, "--top", 1, *store
    )
    assert ran.status == 0
    assert "Put it outside" in cli("discover", season, "-o", table, "--clips", season / "a").err
    assert pd.read_csv(table)["file"].str.contains("mid_").all()
    page = (tmp_path / "d.html").read_text()
    assert "The model explains" in page and page.count("<audio") == 3

    (groups / "unknown-01").rename(groups / "Newcomer")
    for given in (groups, table):
        found = mlsp.search(given, season, top=4, store=store[1]).matches
        assert found["file"].str.contains("mid_").all()
    shutil.copytree(season / "ridge", groups / "noise", ignore=shutil.ignore_patterns("mid*"))
    assert mlsp.load_dataset(groups).labels["Newcomer"].sum() >= 3


def test_discovery_in_too_little_audio_says_so(tmp_path, cli):
    file = write(tmp_path / "a.wav", song(["low"]))
    assert (
        "0 groups" in cli("discover", file, "-o", tmp_path / "d.csv", "--clips", tmp_path / "c").out
    )
    assert (
        "only silence" in cli("discover", write(file, np.zeros(RATE)), "-o", tmp_path / "d.csv").err
    )
