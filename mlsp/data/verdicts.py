"""A reviewer's column of right and wrong."""

import re

from mlsp._plumbing.errors import counted
from mlsp.data.names import name_key
from mlsp.data.table import Table, column_key

_VERDICT_COLUMN = re.compile(
    r"(is)?(valid|validated|validation|verified|correct|confirmed|verdict)\W*(y\W?n|yes\W?no)?\W*"
)
SCORE = ("Score", "Confidence", "Probability")
MEANINGS = {
    **dict.fromkeys(("y", "yes", "1", "true", "t", "tp", "ok", "valid", "correct", "right"), True),
    **dict.fromkeys(("n", "no", "0", "false", "f", "fp", "invalid", "incorrect", "wrong"), False),
    **dict.fromkeys(("", "?", "u", "unsure", "uncertain", "unknown", "maybe", "na", "n/a"), None),
}


def verdict_column(table: Table) -> int | None:
    """The column named ``Valid``, ``Correct?`` or the like."""
    names = [name for name in table.header if _VERDICT_COLUMN.fullmatch(column_key(name))]
    return table.find(*names)


def read_verdicts(table: Table) -> list[bool | None]:
    """For each row whether it is right, or None if its reviewer did not say.

    All are right if there is no such column, or if a person's own labels left it empty.
    """
    column = verdict_column(table)
    cells = [name_key(cell).removesuffix(".0") for cell in table.text(column)]
    if column is None or not (any(cells) or table.find(*SCORE) is not None):
        return [True] * len(cells)
    for row, cell in enumerate(cells):
        if cell not in MEANINGS:
            table.error(row, f"{table.header[column]} is {cell!r}, not yes, no or unsure")
    if blank := cells.count(""):
        table.problems.warnings.append(
            f"{table.path}: {table.header[column]} is empty in {counted(blank, 'row')}, "
            "whose species count as unknown."
        )
    return [MEANINGS.get(cell) for cell in cells]
