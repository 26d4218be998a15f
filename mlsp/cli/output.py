"""Printing results. Names from users' files are never read as markup or terminal codes."""

import json
import math
import re
from typing import TYPE_CHECKING, Any

from typer import Exit

from mlsp._plumbing.errors import some

if TYPE_CHECKING:
    import pandas as pd

    from mlsp.contest.leaderboard import Leaderboard
    from mlsp.scoring.evaluation import Evaluation

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SOME_FILES_SKIPPED = 3
_WIDTH_OF_A_FILE = 1_000


def printable(text: str) -> str:
    """Text without control characters, line breaks aside."""
    return _CONTROL.sub(" ", text.encode(errors="backslashreplace").decode())


def say(text: str = "", *, flush: bool = False) -> None:
    """Print a line of a result."""
    print(printable(text), flush=flush)


def finish(skipped: "pd.DataFrame", as_json: bool) -> None:
    """End a command that read much audio, with a status that says if any was skipped."""
    if len(skipped) and not as_json:
        say(f"Skipped, in whole or in part: {some(skipped['file'])}.")
    raise Exit(_SOME_FILES_SKIPPED if len(skipped) else 0)


def show_table(frame: "pd.DataFrame", title: str = "") -> None:
    """Print a table, wrapped to a terminal but never to a file."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from mlsp.report.tables import cells

    header, numeric, rows = cells(frame)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, is_number in zip(header, numeric, strict=True):
        table.add_column(Text(name), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_FILE
    with console.capture() as captured:
        console.print(table)
    if title:
        say(title)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), end="\n\n")


def show_json(result: Any) -> None:
    """Print strict JSON: tables as lists of rows, and NaN as null."""
    print(json.dumps(_plain(result), indent=2, default=str))


def show_evaluation(
    result: "Evaluation", as_json: bool, species: "pd.DataFrame | None" = None, **extra: Any
) -> None:
    """Print per-species and overall scores."""
    species = result.per_species if species is None else species
    chosen, (low, high) = result.metric.name, result.interval
    if as_json:
        show_json(
            {
                **result.scores,
                "metric": chosen,
                f"{chosen}_interval": [low, high],
                **extra,
                "per_species": species,
            }
        )
        return
    is_shown = species["positives"] > 0
    show_table(species[is_shown])
    if not is_shown.all():
        say(f"With no positives here: {some(species['species'][~is_shown])}.")
    for name, value in result.scores.items():
        spread = f"  (95% interval {low:.4f} to {high:.4f})" if name == chosen else ""
        say(f"{name:<24}{value:.4f}{spread}")


def show_leaderboard(board: "Leaderboard", as_json: bool) -> None:
    """Print the ranking, and the files that could not be ranked."""
    if as_json:
        show_json(
            {
                "metric": board.metric.name,
                "entries": board.table,
                "invalid": board.invalid,
                "notes": board.notes,
            }
        )
        return
    show_table(board.table)
    if len(board.invalid):
        show_table(board.invalid, "Invalid files")
    for note in board.notes:
        say(note)


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return _plain(value.to_dict("records"))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
