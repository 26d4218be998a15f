"""Telling a file of labels from any other, so that no output replaces one."""

import re
from pathlib import Path

from mlsp._plumbing.errors import MlspError
from mlsp.data.annotation_files import recognise, unchecked_format
from mlsp.data.keys import END, KEY_COLUMNS, START
from mlsp.data.problems import Problems
from mlsp.data.row_columns import ROW_COLUMNS
from mlsp.data.table import TABLE_SUFFIXES, Table, column_key, read_table
from mlsp.data.verdicts import verdict_column

_KNOWN_NAME = re.compile(
    r"labels|species|sites|deployments|species_list|rec_labels_test_hidden|rec_id2filename"
    r"|cvfolds_2|.*(bag_labels|instance_labels|segment_labels|class_names)",
    re.IGNORECASE,
)
_LABEL_COLUMNS = ("labels", "label", "primary_label", "birds", "usage")
_SCORE_COLUMNS = ("score", "probability", "confidence", "prediction", "predicted")
_NEITHER = {
    column_key(name) for name in (*KEY_COLUMNS, *START, *END, "site", "fold", "group", *ROW_COLUMNS)
}
_LARGEST_BYTES = 2**26  # Far above a table of the most recordings that can be labelled.


def holds_labels(path: Path) -> bool:
    """Whether a file holds someone's labels or answers, by its name or its content."""
    if path.suffix.lower() in TABLE_SUFFIXES and _KNOWN_NAME.fullmatch(path.stem):
        return True
    if path.stat().st_size > _LARGEST_BYTES:
        return False
    try:
        if recognise(path):
            return not unchecked_format(path)
        return _is_label_table(read_table(path, KEY_COLUMNS, Problems(), guess_text=True))
    except MlspError:
        return False


def _is_label_table(table: Table) -> bool:
    if table.find(*_LABEL_COLUMNS) is not None or verdict_column(table) is not None:
        return True
    scores = table.find(*_SCORE_COLUMNS)
    if table.find("species") is not None and scores is None:
        return True
    others = [at for at, name in enumerate(table.header) if column_key(name) not in _NEITHER]
    cells = {cell for at in (others if scores is None else [scores]) for cell in table.text(at)}
    marks = {cell.casefold().removesuffix(".0") for cell in cells} - {"", "?"}
    return marks in ({"0", "1"}, {"true", "false"}, {"x"})
