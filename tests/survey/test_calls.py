from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import RATE, SONGS, clip_of, raven_table, states, write
from mlsp.audio.encoder import load_encoder
from mlsp.audio.sounds import find_sounds
from mlsp.data.dataset import Item
from mlsp.inference.events import SOUND, WindowCalls
from mlsp.survey.call_scores import score_calls
from mlsp.survey.calls import joined_calls
from mlsp.survey.rows import ScoredPiece

LENGTH = 0.18
# The fourth lies across two windows, and the last across two pieces of the scan.
CALLS = [(0.3, "low"), (0.9, "high"), (3.4, "mid"), (5.91, "low"), (20.0, "high"), (47.91, "mid")]


def with_chirps(calls, seconds, seed=0):
    samples = np.random.default_rng(seed).normal(0, 0.01, round(seconds * RATE))
    for start, name in calls:
        hz = np.linspace(*SONGS[name], round(LENGTH * RATE))
        at = round(start * RATE)
        samples[at : at + len(hz)] += (
            0.12 * np.sin(2 * np.pi * np.cumsum(hz) / RATE) * np.hanning(len(hz))
        )
    return samples


@pytest.fixture(scope="module")
def dawn(tmp_path_factory):
    return write(tmp_path_factory.mktemp("dawn") / "dawn.wav", with_chirps(CALLS, 51))


def test_a_sound_is_boxed_where_it_is_even_after_silence():
    samples = np.append(np.zeros(RATE), with_chirps([(0.5, "mid")], 1.5))
    start, end, low_hz, high_hz = find_sounds(clip_of(samples), load_encoder()).boxes[0]
    assert (start, end) == pytest.approx((1.5, 1.5 + LENGTH), abs=0.04)
    assert (low_hz, high_hz) == pytest.approx((3700, 4400), abs=400)
    assert not len(find_sounds(clip_of(np.zeros(RATE)), load_encoder()).boxes)


def test_each_call_is_one_row_with_its_species_time_and_band(model, dawn):
    found = mlsp.scan(model, dawn, events=True, min_score=0.2).detections
    assert list(found.columns) == ["file", "start", "end", "species", "score", "low_hz", "high_hz"]
    assert list(found["species"]) == [name for _, name in CALLS]
    for (start, name), row in zip(CALLS, found.itertuples(), strict=True):
        assert (row.start, row.end) == pytest.approx((start, start + LENGTH), abs=0.07)
        assert row.low_hz < np.mean(SONGS[name]) < row.high_hz


def test_every_species_has_its_windows_score_in_each_window(model, tmp_path):
    samples = np.concatenate([with_chirps(CALLS[:2], 3), np.zeros(round(1.5 * RATE))])
    file = write(tmp_path / "a.wav", samples)
    windows, calls = (
        mlsp.scan(model, file, min_score=0, events=e).detections for e in (False, True)
    )
    assert len(windows) == 9
    for window in windows.itertuples():
        own = calls.query(
            "species == @window.species and start < @window.end and end > @window.start"
        )
        assert window.score in own["score"].to_numpy()


def test_boxes_reach_raven_audacity_and_the_report(model, dawn, tmp_path, cli):
    page, table, track = (tmp_path / name for name in ("a.html", "a.selections.txt", "a.txt"))
    common = "scan", model, dawn, "--events", "--store", tmp_path / "store"
    assert cli(*common, "--format", "raven", "-o", table, "--report", page).status == 0
    assert cli(*common, "--format", "audacity", "-o", track).status == 0
    first = pd.read_csv(table, sep="\t").iloc[0]
    assert 1400 < first["Low Freq (Hz)"] < first["High Freq (Hz)"] < 2900
    band = track.read_text().splitlines()[1].split("\t")[1:]
    assert list(map(float, band)) == [first["Low Freq (Hz)"], first["High Freq (Hz)"]]
    best = mlsp.scan(model, dawn, events=True, store=tmp_path / "store").tally.best
    assert all(len(example.calls) == 1 for example in best.values())


def test_a_table_of_calls_is_not_labels(model, dawn, tmp_path):
    mlsp.scan(model, dawn, tmp_path / "calls.csv", events=True)
    with pytest.raises(mlsp.MlspError, match="unchecked guesses"):
        mlsp.load_dataset(tmp_path / "calls.csv")


def test_reviewed_calls_label_their_windows(dawn, tmp_path):
    rows = [(0.3, "Great Tit", "yes"), (0.9, "Wren", ""), (6, "Great Tit", "no"), (20, "Wren", "y")]
    lines = [f"{dawn},{at},{at + 0.2},{name},0.9,2000,3000,{verdict}" for at, name, verdict in rows]
    table = tmp_path / "calls.csv"
    table.write_text("\n".join(["file,start,end,species,score,low_hz,high_hz,Valid", *lines]))
    data = mlsp.load_dataset(table)
    assert [(item.clip.start, item.clip.end) for item in data.items] == [(0, 5), (5, 10), (20, 25)]
    assert list(states(data).values()) == ["+?", "-?", "?+"]
    pd.read_csv(table).drop(columns="low_hz").to_csv(table, index=False)
    assert mlsp.load_dataset(table).species == ["Great Tit", "Wren"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,start,end,species,score\n{},0,1,low,0.9", "a model's own events"),
        ("file,label\n{},low", "no column named start"),
        ("file,start,end,label\n{},0,1,lo", "No annotated call"),
    ],
)
def test_calls_that_would_flatter_a_model_are_refused(model, dawn, tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(f"file,labels\n{dawn},low")
    (tmp_path / "events.csv").write_text(text.format(dawn))
    with pytest.raises(mlsp.MlspError, match=cause):
        mlsp.evaluate(model, tmp_path, events=True)


def test_an_older_model_gives_the_most_prominent_sounds(model, dawn, caplog):
    older = mlsp.load_model(model)
    older.pipeline.calls_ = None
    found = mlsp.scan(older, dawn, events=True).detections
    assert found.query("species == 'mid'")["start"].iloc[0] == pytest.approx(3.4, abs=0.07)
    assert "most prominent sounds" in caplog.text


def test_joining_is_the_same_however_windows_fall_into_pieces():
    random, windows = np.random.default_rng(0), 12
    sounds = np.zeros(60, SOUND)
    sounds["window"] = np.arange(60) // 5
    starts = sounds["window"] + random.choice([0, 0.2, 0.5, 0.7], 60)
    lows = random.choice([1000, 4000], 60)
    sounds["box"] = np.column_stack([starts, starts + 0.3, lows, lows + 500])
    sounds["species"], sounds["score"] = random.integers(-1, 2, 60), random.random(60)
    scores = random.random((windows, 2))

    def joined(size):
        pieces = []
        for first in range(0, windows, size):
            own, at = sounds[5 * first : 5 * (first + size)].copy(), np.arange(size)
            own["window"] -= first
            file = SimpleNamespace(
                info=SimpleNamespace(sample_rate=RATE), listening=(1, 1, 1, None)
            )
            piece = SimpleNamespace(
                first=first, file=file, times=lambda at=at + first: (at, at + 1)
            )
            piece.seconds = lambda first=first: (first, first + size)
            part = scores[first : first + size]
            values = WindowCalls(part, own, 5 * at[:, None]).packed()
            pieces.append(ScoredPiece(piece, values, part, part > 0.3))
        rows = np.hstack([np.array(rows) for rows in joined_calls(pieces, np.full(2, 0.3))])
        return sorted(map(tuple, rows.T))

    assert len(joined(windows)) > 5
    assert joined(1) == joined(3) == joined(windows)


def test_call_scores_by_hand(dawn):
    def call(start, end, label):
        return mlsp.Event(dawn, start, end, label, low_hz=1000, high_hz=2000)

    annotated = mlsp.Events.of([call(1, 2, "a"), call(3, 3.1, "a"), call(4, 5, "B")], [dawn])
    rows = [
        (1.4, 1.5, "a", 0.6, 1500, 2500),  # In a call.
        (2.9, 3.9, "a", 0.9, 1500, 2500),  # The best. A call lies in it, but its middle in none.
        (4.2, 4.4, "b", 0.4, 1500, 2500),  # The best and in a call, but under the threshold.
        (7.0, 7.2, "c", 0.8, 1500, 2500),  # Known to be absent.
        (7.0, 7.2, "d", 0.8, 1500, 2500),  # Present with no call, so not scored.
        (1.4, 1.5, "a", 0.7, 5000, 6000),  # At the time of a call, in another band.
    ]
    found = pd.DataFrame(rows, columns=["start", "end", "species", "score", "low_hz", "high_hz"])
    truth = pd.DataFrame([[True, True, False, True]], columns=list("abcd"))
    items = [Item("dawn", mlsp.Clip(dawn))]
    scored = score_calls(
        found.assign(file=dawn.as_posix()), annotated, items, truth, np.full(4, 0.5)
    )
    assert scored.scores == {"best_on_call": 1 / 2, "call_precision": 2 / 4, "call_recall": 2 / 3}


def test_evaluate_scores_events_against_raven_boxes(model, plain, tmp_path, cli):
    write(tmp_path / "dawn.wav", with_chirps(CALLS, 51, seed=1))  # Training had seed 0's noise.
    raven_table(tmp_path / "dawn.selections.txt", *((at, at + LENGTH, name) for at, name in CALLS))
    scores = cli("evaluate", model, tmp_path, "--events", "--json").json()
    assert scores["best_on_call"] == scores["call_precision"] == 1
    assert scores["call_recall"] > 0.6
    assert "no calls to score" in cli("evaluate", model, plain, "--events").err


def test_boxes_teach_what_clip_labels_cannot(tmp_path):
    """The two always call together."""
    for number in range(6):
        calls = [(0.2, "low"), (1.1, "high")] if number % 2 else [(0.2, "high"), (1.1, "low")]
        write(tmp_path / f"{number}.wav", with_chirps(calls, 3, number))
        raven_table(tmp_path / f"{number}.selections.txt", *((a, a + LENGTH, n) for a, n in calls))
    data = mlsp.load_dataset(tmp_path, window=1.5)

    def best_pitches(dataset):
        trained = mlsp.train(dataset, features="texture", folds=2)
        found = mlsp.scan(trained, tmp_path / "0.wav", events=True, min_score=0).detections
        return found.sort_values("score", kind="stable").groupby("species")["low_hz"].last()

    with_boxes, without = best_pitches(data), best_pitches(replace(data, events=None))
    assert with_boxes["low"] < 2500 < 8000 < with_boxes["high"]
    assert without["low"] == without["high"]
