"""The one reader of users' tables: CSV in any dialect, and .xlsx.

Cells stay text until a format asks for numbers, so ``NA`` and ``007`` are never reinterpreted.
"""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice, pairwise
from pathlib import Path

import numpy as np

from mlsp._plumbing.errors import MlspError, some
from mlsp.data.names import find_path, name_key, tidy
from mlsp.data.problems import Problems
from mlsp.data.text import check_size, escape_stray_quotes, read_text

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt")
_DELIMITERS = ",;\t|"
_DITTO = frozenset(('"', '""', "''", '-"-', "〃", "“", "”", "„", "ditto", "Ditto"))
_NOT_AVAILABLE = ("NA", "N/A", "NAN")
_ROWS_ABOVE_HEADER = 50
_NAMES_OFFERED = 8
_BYTES_RANKED = 2**20
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
_DOUBT = "could mark decimals or thousands. Use one decimal mark, and no mark for thousands"

Row = tuple[int, list[str]]  # A line number and its cells.


@dataclass
class Table:
    """Rows of stripped cells, each at least as long as the header, with their line numbers."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str
    problems: Problems

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that the table has."""
        keys = [column_key(cell) for cell in self.header]
        for name in map(column_key, names):
            if keys.count(name) > 1:
                raise MlspError(f"{self.path}: the header has two columns named {name!r}.")
            if name in keys:
                return keys.index(name)
        return None

    def required(self, *names: str) -> int:
        """The same, for a column that it must have."""
        if (column := self.find(*names)) is None:
            raise MlspError(f"{self.path}: there is no column named {' or '.join(names)}.")
        return column

    def text(self, column: int | None) -> list[str]:
        """A column's cells. They are all empty if there is no such column."""
        return [row[column] if column is not None else "" for row in self.rows]

    def numbers(self, column: int, *, blank: float | None = None) -> np.ndarray:
        """A column as floats. A cell that is no finite number is an error, and reads as NaN."""
        cells = self.text(column)
        if any("," in cell for cell in cells):
            cells = self._with_decimal_points(cells)
        elif self.has_decimal_commas:
            self._check_points(cells)
        try:
            values = np.array(cells, dtype=float)
        except ValueError:
            values = np.array([to_number(cell) for cell in cells])
        for row in np.flatnonzero(~np.isfinite(values)):
            values[row] = np.nan if cells[row] or blank is None else blank
            if cells[row] or blank is None:
                cause = f"{self.rows[row][column]!r}, not a number" if cells[row] else "empty"
                self.error(int(row), f"{self.header[column]} of {self.rows[row][0]!r} is {cause}")
        return values

    def numbers_if_any(self, *names: str) -> np.ndarray:
        """An optional column as floats, with NaN for what is not there, or is NA as R writes it."""
        if (column := self.find(*names)) is None:
            return np.full(len(self.rows), np.nan)
        for row in self.rows:
            if row[column].upper() in _NOT_AVAILABLE:
                row[column] = ""
        return self.numbers(column, blank=np.nan)

    def is_numeric(self, column: int) -> bool:
        """Whether a column is meant to hold numbers, which tells it from a column of notes."""
        cells = [row[column].replace(",", ".") for row in self.rows[:200] if row[column]]
        numeric = sum(not np.isnan(to_number(cell)) for cell in cells)
        return bool(self.header[column]) and numeric > 0 and 2 * numeric >= len(cells)

    def keep(self, wanted: Sequence[bool]) -> None:
        """Drop the other rows."""
        self.rows = list(compress(self.rows, wanted))
        self.lines = list(compress(self.lines, wanted))

    def error(self, row: int, cause: str) -> None:
        """Record a fault in a row."""
        end = "" if cause.endswith("?") else "."
        self.problems.errors.append(f"{self.path}, line {self.lines[row]}: {cause}{end}")

    def check_widths(self) -> None:
        """Record each row that has more cells than the header names."""
        for index, row in enumerate(self.rows):
            if len(row) > len(self.header):
                self.error(
                    index,
                    f"{len(row)} cells under a header of {len(self.header)}. "
                    f"Put quotes around any cell that holds {self.delimiter!r}",
                )

    def check_unique(self, keys: Sequence[object], what: str) -> None:
        """Record each row whose key an earlier row has."""
        first: dict[object, int] = {}
        for row, key in enumerate(keys):
            if first.setdefault(key, row) != row:
                self.error(row, f"{what} {key} is repeated from line {self.lines[first[key]]}")

    @cached_property
    def has_decimal_commas(self) -> bool:
        cells = (cell for row in self.rows[:200] for cell in row if "," in cell)
        return self.delimiter == ";" and any(_DECIMAL_COMMA.fullmatch(cell) for cell in cells)

    def _check_points(self, cells: list[str]) -> None:
        for row, cell in enumerate(cells):
            if "." in cell and _COULD_BE_THOUSANDS.fullmatch(cell.replace(".", ",")):
                self.error(row, f"the point in {cell!r} {_DOUBT}")

    def _with_decimal_points(self, cells: list[str]) -> list[str]:
        self._check_points(cells)
        with_commas = [row for row, cell in enumerate(cells) if "," in cell]
        doubtful = all(_COULD_BE_THOUSANDS.fullmatch(cells[row]) for row in with_commas)
        if doubtful and (self.delimiter != ";" or any("." in cell for cell in cells)):
            self.error(with_commas[0], f"the comma in {cells[with_commas[0]]!r} {_DOUBT}")
        return [cell.replace(",", ".") for cell in cells]


def to_number(cell: str) -> float:
    """The cell as a float, or NaN."""
    try:
        return float(unicodedata.normalize("NFKC", cell).replace("\u2212", "-"))
    except ValueError:
        return np.nan


def column_key(name: str) -> str:
    """A column name without its case, spaces, underscores and brackets."""
    return re.sub(r"[ _\-()\[\]]", "", name_key(unicodedata.normalize("NFKC", name)))


def find_table(folder: Path, stem: str, problems: Problems) -> Path | None:
    """``stem.csv`` or the same table saved another way."""
    found = [path for suffix in TABLE_SUFFIXES if (path := find_path(folder, stem + suffix))]
    if len(found) > 1:
        problems.warnings.append(f"{found[0]} is read, and {some(found[1:])} ignored.")
    return found[0] if found else None


def read_table(
    path: Path,
    any_of: Sequence[str],
    problems: Problems,
    *,
    guess_text: bool = False,
    or_widest: bool = False,
) -> Table:
    """Read a table whose header holds one of these columns. Rows above the header are a title.

    With ``or_widest``, a table that has none of them starts at the first of its widest rows.
    """
    wanted = {column_key(name) for name in any_of}

    def header_rank(cells: list[str]) -> tuple[int, int]:
        named = len(wanted & {column_key(cell) for cell in cells})
        is_cut_cleanly = or_widest and set(_DELIMITERS).isdisjoint("".join(cells))
        return named, len(cells) if named or (is_cut_cleanly and len(cells) > 1) else 0

    def dialect_rank(rows: list[Row]) -> tuple[int, int]:
        return max((header_rank(cells) for _, cells in rows), default=(0, 0))

    rows, delimiter = read_rows(path, dialect_rank, guess_text)
    best = dialect_rank(rows[:_ROWS_ABOVE_HEADER])
    if not rows:
        raise MlspError(f"{path}: it is empty.")
    if not best[1]:
        first = f"Line {rows[0][0]} reads {some(rows[0][1], 5)[:100]!r}"
        names = " or ".join(any_of[:_NAMES_OFFERED])
        raise MlspError(f"{path}: no header with a column named {names}. {first}.")
    at = next(index for index, (_, cells) in enumerate(rows) if header_rank(cells) == best)
    following = rows[at + 1 : at + 2] if best[0] else []
    if any(line > rows[at][0] + 1 and header_rank(cells) == best for line, cells in following):
        at += 1  # A title such as "Site, Andrews", set off from the header by a blank row.
    header = rows[at][1]
    body = [row for row in rows[at + 1 :] if row[1] != header]  # Joined files repeat it.
    return _table(path, [tidy(cell) for cell in header], body, delimiter, problems)


def read_numbered(path: Path, header: Sequence[str], problems: Problems) -> Table:
    """Read a table by position. Its rows start with a number; lines above the first are skipped."""

    def is_numbered(cells: list[str]) -> bool:
        return not np.isnan(to_number(cells[0].replace(",", ".")))

    def dialect_rank(rows: list[Row]) -> tuple[int, int]:
        numbered = [cells for _, cells in rows if is_numbered(cells)]
        uncut = sum("\t" in cell or ";" in cell for cells in numbered for cell in cells[:2])
        return len(numbered) - uncut, sum(len(cells) > 1 for cells in numbered)

    rows, delimiter = read_rows(path, dialect_rank)
    first = next((index for index, row in enumerate(rows) if is_numbered(row[1])), len(rows))
    above = rows[first - 1][1] if first else []
    if len(above) > 1 and is_numbered(above[1:]) and "id" not in name_key(above[0]):
        first -= 1  # Not a header but a row with a faulty first cell, which must be reported.
    if first == len(rows) > 1:
        raise MlspError(f"{path}, line {rows[1][0]}: rows should be {', '.join(header)}.")
    return _table(path, list(header), rows[first:], delimiter, problems)


def _table(
    path: Path, header: list[str], body: list[Row], delimiter: str, problems: Problems
) -> Table:
    rows = [cells + [""] * (len(header) - len(cells)) for _, cells in body]
    # In an Audacity track, a backslash starts the line of frequencies below a label.
    for above, row in pairwise(row for row in rows if row[0] != "\\"):
        if not _DITTO.isdisjoint(row):
            for column, cell in enumerate(row[: len(above)]):
                row[column] = above[column] if cell in _DITTO else cell
    return Table(path, header, rows, [line for line, _ in body], delimiter, problems)


def read_rows(
    path: Path, rank: Callable[[list[Row]], tuple[int, int]], guess_text: bool = False
) -> tuple[list[Row], str]:
    """The rows that are not blank, by the delimiter or the sheet whose first rows rank best."""
    if path.suffix.lower() == ".xlsx":
        return max(_sheets(path), key=lambda rows: rank(rows[:_ROWS_ABOVE_HEADER])), ","
    text = read_text(path, guess=guess_text)

    def rank_of(delimiter: str) -> tuple[int, int]:
        try:
            rows = _split(path, text[:_BYTES_RANKED], delimiter, False)
            return rank(list(islice(rows, _ROWS_ABOVE_HEADER)))
        except MlspError:
            return -1, 0

    delimiter = max(_DELIMITERS, key=rank_of)
    return list(_split(path, text, delimiter, True)), delimiter


def _split(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    text = escape_stray_quotes(text, delimiter)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if cells := _trimmed(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a quote is opened and never closed" if "expected" in str(error) else error
        raise MlspError(f"{path}, line {line}: {cause}.") from error


def _trimmed(cells: Sequence[str]) -> list[str]:
    stripped = [cell.strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return stripped


def _sheets(path: Path) -> list[list[Row]]:
    import openpyxl

    check_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            sheets = []
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some writers state them wrongly.
                rows = (
                    _trimmed(["" if value is None else str(value) for value in values])
                    for values in sheet.iter_rows(values_only=True)
                )
                sheets.append([(line, cells) for line, cells in enumerate(rows, 1) if cells])
            return sheets or [[]]
    except (zipfile.BadZipFile, OSError, KeyError, ValueError, SyntaxError) as error:
        raise MlspError(f"{path}: cannot be read as an .xlsx workbook ({error}).") from error
