"""A reviewer whose verdicts are real labels, working through the review page's own queues."""

from collections.abc import Callable
from pathlib import Path

from mlsp.results.detections import Detections
from mlsp.results.queues import Choice
from mlsp.reviewing.desk import Desk, Said


def judge(
    table: Path,
    verdicts: Path,
    choose: Choice | list[int],
    answer: Callable[[int], tuple[bool, str]],
) -> None:
    """Judge a whole queue, or some rows. ``answer`` says if a row is right, and what else it is."""
    choice = choose if isinstance(choose, Choice) else Choice("all")
    desk = Desk(Detections(table), [verdicts], "labels", choice)
    if isinstance(choose, Choice):
        choose = [row["row"] for row in desk.step(choice, [], [], [], count=10**9)["rows"]]
    said = []
    for row in choose:
        is_right, instead = answer(row)
        verdict = "right" if is_right else "wrong"
        said.append(Said(row=row, verdict=verdict, instead="" if is_right else instead))
    desk.step(choice, said, [], [], count=1)
