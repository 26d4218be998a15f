"""How often calibrate's 95% interval holds the true precision. Real labels stand in for verdicts.

Each draw is a species of its own in one table, so the sample queue draws each afresh.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import mlsp
import peers
from harness import header, real, row, scratch
from mlsp.results.queues import Choice
from mlsp.scoring.evaluation import Evaluation
from reviewer import judge

DRAWS, FEWEST_POSITIVES = 240, 10
Population = pd.DataFrame  # Each detection's ``score``, and whether it ``is_right``.


def by_species(result: Evaluation) -> list[Population]:
    """Every clip or window, for each species that is common enough."""
    common = result.truth.columns[result.truth.sum() >= FEWEST_POSITIVES]
    return [
        pd.DataFrame({"score": result.predictions[name], "is_right": result.truth[name]})
        for name in common
    ]


def pooled(result: Evaluation, lowest: float) -> list[Population]:
    """All the species as one, so that the sample is a small part of it."""
    scores, truth = result.predictions.to_numpy(), result.truth.to_numpy(bool)
    return [pd.DataFrame({"score": scores[scores >= lowest], "is_right": truth[scores >= lowest]})]


def populations() -> Iterator[tuple[str, list[Population]]]:
    at_home = mlsp.cross_validate(real("nips4b"))
    yield "`nips4b`, each species", by_species(at_home)
    yield "`nips4b`, pooled, from a score of 0.01", pooled(at_home, 0.01)
    yield "`british`, pooled, from 0.01", pooled(mlsp.cross_validate(real("british")), 0.01)
    windows = mlsp.cross_validate(real("soundscapes"), group_by="none")
    yield "`soundscapes`, each species", by_species(windows)
    if weights := peers.birdnet_weights():
        yield (
            "BirdNET on `nips4b`, pooled, from 0.01",
            pooled(mlsp.evaluate(weights, real("nips4b")), 0.01),
        )


def calibrated(own: list[Population], size: int, wanted: float, folder: Path) -> pd.DataFrame:
    """A row for each draw that gave a threshold, with the true precision at it."""
    draws = [own[draw % len(own)].assign(species=f"draw {draw}") for draw in range(DRAWS)]
    rows = pd.concat(draws, ignore_index=True).assign(file="none.wav")
    rows = rows.assign(start=rows.index, end=rows.index + 1, score=rows["score"].round(7))
    table, verdicts = folder / "found.csv", folder / "verdicts.csv"
    rows.drop(columns="is_right").to_csv(table, index=False)
    verdicts.unlink(missing_ok=True)
    is_right = rows["is_right"].to_numpy(bool)
    judge(table, verdicts, Choice("sample", size=size), lambda at: (is_right[at], ""))
    found = mlsp.calibrate(table, precision=wanted).table.dropna(subset="threshold")
    found = found.set_index("species")
    kept = rows[rows["score"] >= rows["species"].map(found["threshold"])]
    return found.assign(true=kept.groupby("species")["is_right"].mean().astype(float))


if __name__ == "__main__":
    logging.getLogger("mlsp").setLevel(logging.ERROR)
    header("Scores", "Rows", "Verdicts", "Wanted", "With a threshold", "Held", "Width", "True")
    with scratch() as temporary:
        for title, own in populations():
            for size, wanted in ((20, 0.9), (50, 0.9), (200, 0.9), (50, 0.7)):
                found = calibrated(own, size, wanted, temporary)
                low, high = found["precision_low"] - 1e-9, found["precision_high"] + 1e-9
                held = found["true"].between(low, high)
                means = (column.mean() for column in (held, high - low, found["true"]))
                counts = f"{len(own[0]):,}", size, wanted, f"{len(found)} of {DRAWS}"
                row(title, *counts, *(f"{mean:.2f}" if len(found) else "" for mean in means))
