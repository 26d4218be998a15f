"""A reviewer's column of right and wrong."""

from mlsp.data.names import fold
from mlsp.data.table import Table
from mlsp.errors import counted

VALID = ("Valid", "Validated", "Validation", "Verified", "Correct", "Verdict")
SCORE = ("Score", "Confidence", "Probability")
_MEANINGS = {
    **dict.fromkeys(("y", "yes", "1", "true", "t", "tp", "ok", "valid", "correct", "right"), True),
    **dict.fromkeys(("n", "no", "0", "false", "f", "fp", "invalid", "incorrect", "wrong"), False),
    **dict.fromkeys(("", "?", "u", "unsure", "uncertain", "unknown", "maybe", "na", "n/a"), None),
}


def read_verdicts(table: Table) -> list[bool | None]:
    """For each row whether it is right, or None if its reviewer did not say.

    All are right if there is no such column, or if a person's own labels left it empty.
    """
    column = table.find(*VALID)
    cells = [fold(cell).removesuffix(".0") for cell in table.text(column)]
    if column is None or not (any(cells) or table.find(*SCORE) is not None):
        return [True] * len(cells)
    for row, cell in enumerate(cells):
        if cell not in _MEANINGS:
            table.error(row, f"{table.header[column]} is {cell!r}, not yes, no or unsure")
    if blank := cells.count(""):
        table.problems.warnings.append(
            f"{table.path}: {table.header[column]} is empty in {counted(blank, 'row')}, "
            "whose species count as unknown."
        )
    return [_MEANINGS.get(cell) for cell in cells]
