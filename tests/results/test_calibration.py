import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mlsp
from helpers import tape, write
from mlsp.results.queues import Choice, make_queue
from mlsp.scoring import calibration
from reviewed_tables import reviewed, said, write_found, write_log
from reviewer import judge


def population(path, species, rows, seed=0):
    """Each score is the very chance that its row is right. Most are low."""
    random = np.random.default_rng(seed)
    scores = expit(random.normal(-2, 2.5, species * rows)).round(6)
    names = np.repeat([f"s{n}" for n in range(species)], rows)
    write_found(
        path, [("a.wav", 5 * n, *pair) for n, pair in enumerate(zip(names, scores, strict=True))]
    )
    return pd.DataFrame(
        {"species": names, "score": scores, "right": random.random(len(scores)) < scores}
    )


def sampled(table, truth, size):
    is_right = truth["right"].to_numpy()
    log = table.with_name("verdicts.csv")
    judge(table, log, Choice("sample", size=size), lambda row: (is_right[row], ""))
    return log


def test_the_posterior_is_what_plain_monte_carlo_gives():
    random, positions = np.random.default_rng(0), np.linspace(0, 1, 8)
    is_right = np.array([0, 0, 1, 0, 1, 0, 1, 1], bool)
    prior = calibration.Curves(calibration._log_odds(random.normal(size=(100_000, 9))))
    chances = prior.chances(positions)
    likelihood = np.where(is_right, chances, 1 - chances).prod(axis=1)
    fitted = calibration.fit_curves(positions, is_right, random).chances(positions).mean(axis=0)
    assert fitted == pytest.approx(np.average(chances, 0, likelihood), abs=0.025)


def test_intervals_hold_the_true_precision_though_the_sample_is_mostly_high_scores(tmp_path):
    truth = population(tmp_path / "f.csv", species=30, rows=1_500)
    sampled(tmp_path / "f.csv", truth, 60)
    found = mlsp.calibrate(tmp_path / "f.csv", precision=0.7).table.set_index("species")
    kept = truth[truth["score"] >= truth["species"].map(found["threshold"])].groupby("species")
    true = kept["right"].mean()[found.index]
    assert true.between(found["precision_low"], found["precision_high"]).mean() >= 0.9
    assert true.mean() == pytest.approx(0.7, abs=0.04)
    assert list(kept.size()[found.index]) == list(found["kept"])


def test_the_verdicts_that_it_asks_for_are_offered_and_narrow_the_interval(tmp_path):
    table, truth = tmp_path / "f.csv", population(tmp_path / "f.csv", species=1, rows=5_000)
    sampled(table, truth, 5)
    assert mlsp.calibrate(table).table.loc[0, ["status", "more"]].tolist() == [
        "too few verdicts",
        45,
    ]
    log = sampled(table, truth, 20)
    first = mlsp.calibrate(table, output=tmp_path / "f.calibration.csv").table.iloc[0]
    assert make_queue(reviewed(table, log), Choice("sample")).offer(1).left == first["more"] > 0
    sampled(table, truth, None)
    second = mlsp.calibrate(table).table.iloc[0]
    assert (
        second["precision"] - second["precision_low"]
        < 0.13
        < first["precision"] - first["precision_low"]
    )


@pytest.mark.parametrize("more", [{"queue": "best"}, {"queue": "sample", "score": 0.123}])
def test_other_queues_and_other_models_scores_do_not_shape_the_curve(tmp_path, more):
    population(tmp_path / "f.csv", species=1, rows=200)
    write_log(
        tmp_path / "verdicts.csv", [said("a.wav", 5 * n, "s0", "right", **more) for n in range(40)]
    )
    line = mlsp.calibrate(tmp_path / "f.csv").table.iloc[0]
    assert line["sampled"] == 0 and np.isnan(line["threshold"])


def test_a_species_that_is_never_right_has_no_threshold(cli, tmp_path):
    truth = population(tmp_path / "f.csv", species=1, rows=500)
    sampled(tmp_path / "f.csv", truth.assign(right=False), 30)
    line = cli("calibrate", tmp_path / "f.csv", "--json").json()["per_species"][0]
    assert (line["status"], line["threshold"], line["more"]) == ("not reached", None, 0)
    assert "0 right of 30 sampled" in (tmp_path / "f.calibration.html").read_text("utf-8")


def test_a_scan_keeps_what_calibration_kept_and_refuses_it_for_other_scores(model, tmp_path):
    sequence = [["low"], [], ["mid"], ["low", "mid"]] * 8
    audio, table = write(tmp_path / "a.wav", tape(sequence)), tmp_path / "f.csv"
    rows = mlsp.scan(model, audio, table, min_score=0).detections
    is_right = [
        name in sequence[round(at / 1.5)] for at, name in rows[["start", "species"]].to_numpy()
    ]
    sampled(table, pd.DataFrame({"right": is_right}), 32)
    wanted = mlsp.calibrate(table, output=tmp_path / "c.csv", precision=0.8).table.set_index(
        "species"
    )
    found = mlsp.scan(model, audio, calibration=tmp_path / "c.csv")
    assert found.detections["species"].value_counts().to_dict() == wanted["kept"].dropna().to_dict()
    assert wanted["status"]["high"] == "not reached"
    assert found.occupancy().set_index("species")["detected"].isna().to_dict() == {
        "high": True,
        "low": False,
        "mid": False,
    }
    with pytest.raises(mlsp.MlspError, match="another model, window"):
        mlsp.scan(model, audio, calibration=tmp_path / "c.csv", window=3)
