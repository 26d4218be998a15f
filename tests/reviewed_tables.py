"""Tables of detections and verdicts, made by hand."""

import pandas as pd

from mlsp.data.verdict_log import LOG_COLUMNS
from mlsp.results.detections import Detections
from mlsp.results.reviewed import Reviewed, read_verdict_files


def write_found(path, rows, **columns):
    """Rows of file, start, species and score, in windows of 5 s."""
    table = pd.DataFrame(rows, columns=["file", "start", "species", "score"])
    table.insert(2, "end", table["start"] + 5)
    table.assign(**columns).to_csv(path, index=False)
    return path


def write_log(path, rows, **columns):
    """Rows of file, start, species and verdict, or dictionaries with those and more."""
    names = ["file", "start", "species", "verdict"]
    rows = [row if isinstance(row, dict) else dict(zip(names, row, strict=True)) for row in rows]
    usual = {"reviewer": "ana", "queue": "all", **columns}
    table = pd.DataFrame([{"end": row["start"] + 5, **usual, **row} for row in rows])
    table.reindex(columns=LOG_COLUMNS).to_csv(path, index=False)
    return path


def said(file, start, species, verdict, **more):
    return {"file": file, "start": start, "species": species, "verdict": verdict, **more}


def reviewed(table, *logs, **options):
    return Reviewed(Detections(table, **options), read_verdict_files(logs))


def outcomes(table, *logs, **options):
    """A letter for each row: Right, Wrong, Unsure, or a dot."""
    return "".join(".RWU"[outcome] for outcome in reviewed(table, *logs, **options).outcome)
