"""The values that options take, for the functions and the command line alike."""

from __future__ import annotations

from typing import Any, Literal, get_args

from mlsp._plumbing.errors import MlspError

RUNS_FOLDER, RUNS_VARIABLE = "mlsp-runs", "MLSP_RUNS"
SEARCH_TOP = 100
DISCOVERED_GROUPS = 30
WANTED_PRECISION = 0.9
SAMPLE_OF_EACH = 50
TEACHING_VERDICTS = 100
REVIEW_PORT = 8765
SAMPLE_QUEUE = "sample"
Queue = Literal["best", "sample", "teach", "all", "reviewed"]
GroupBy = Literal["group", "site", "file", "none"]
SiteFrom = Literal["auto", "folder", "name"]
Space = Literal["linear", "log"]


def check_choice(option: str, value: object, choices: Any) -> None:
    """Refuse a value that is not one of a ``Literal``'s."""
    *others, last = get_args(choices)
    if value not in (*others, last):
        raise MlspError(f"{option} must be {', '.join(others)} or {last}, not {value!r}.")
