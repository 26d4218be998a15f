import datetime

import numpy as np
import pytest

import mlsp
from mlsp.results.queues import Choice, make_queue
from reviewed_tables import reviewed, said, write_found, write_log


def offer(table, choice, *logs):
    return make_queue(reviewed(table, *logs), choice).offer(10**6)


def test_the_best_at_each_site_is_offered_until_one_is_confirmed(tmp_path):
    scores = [0.5, 0.9, 0.7, 0.3, 0.4]
    rows = [
        (f"{site}.wav", 5 * n, "Wren", s)
        for n, (site, s) in enumerate(zip("AAABB", scores, strict=True))
    ]
    table = write_found(tmp_path / "f.csv", rows, site=list("AAABB"))
    assert offer(table, Choice("best")) == ([1, 4, 2, 3, 0], 0, 2)
    log = [("A.wav", 5, "Wren", "wrong"), ("B.wav", 20, "Wren", "right")]
    assert offer(table, Choice("best"), write_log(tmp_path / "v.csv", log)) == ([2, 0], 1, 1)
    log.append(("A.wav", 500, "Wren", "right"))  # In an earlier scan.
    assert offer(table, Choice("best"), write_log(tmp_path / "v.csv", log)) == ([], 2, 0)


def test_a_sample_reaches_the_few_high_scores_and_stops_at_its_size(tmp_path):
    scores = np.random.default_rng(0).beta(0.3, 6, 5_000).round(6)
    table = write_found(
        tmp_path / "f.csv", [("a.wav", 5 * n, "Wren", s) for n, s in enumerate(scores)]
    )
    rows, _, left = offer(table, Choice("sample"))
    assert left == len(set(rows)) == 50
    assert (scores[rows] > np.quantile(scores, 0.9)).sum() > 25
    assert scores[rows].min() < np.median(scores)
    log = [said("a.wav", 5 * row, "Wren", "wrong", queue="sample") for row in rows[:20]]
    assert offer(table, Choice("sample"), write_log(tmp_path / "v.csv", log)) == (rows[20:], 20, 30)


def test_teaching_prefers_doubt_and_gives_each_species_a_turn(tmp_path):
    scores = {"Wren": [0.999, 0.5, 0.45, 0.4], "Owl": [0.001, 0.2]}
    pairs = [(name, score) for name, own in scores.items() for score in own]
    table = write_found(
        tmp_path / "f.csv", [("a.wav", 5 * n, *pair) for n, pair in enumerate(pairs)]
    )
    assert [pairs[row] for row in offer(table, Choice("teach", size=2)).rows] == [
        ("Owl", 0.2),
        ("Wren", 0.4),
    ]


def test_narrowing(tmp_path):
    rows = [("a.wav", 5 * n, name, 0.9 - n / 10) for n, name in enumerate(["Wren"] * 3 + ["Owl"])]
    times = [f"2024-05-0{day}T05:00:00" for day in (1, 2, 3, 3)]
    table = write_found(tmp_path / "f.csv", rows, site=list("NNSS"), time=times)
    second = datetime.date(2024, 5, 2)
    assert offer(table, Choice("all", species="wren", first_day=second)).rows == [1, 2]
    assert offer(table, Choice("all", site="s", max_score=0.65)).rows == [3]
    assert offer(table, Choice("all", last_day=second, min_score=0.85)).rows == [0]
    assert make_queue(reviewed(table), Choice("sample", site="S")).name != "sample"
    with pytest.raises(mlsp.MlspError, match="Did you mean 'Wren'"):
        offer(table, Choice("all", species="Wern"))
