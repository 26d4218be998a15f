"""Adding verdicts to their file. Nothing in it is ever changed."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import math
import os
from pathlib import Path

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import path_text
from mlsp.data.outputs import check_writable
from mlsp.data.table import Table, column_key
from mlsp.data.verdict_log import LOG_COLUMNS, Verdict
from mlsp.data.writing import with_apostrophe

_PLAIN_TEXT = (".csv", ".tsv", ".txt")
_APPENDABLE = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le"}  # Without a second byte order mark.


class VerdictFile:
    """It follows the columns, separator and encoding that a spreadsheet may have saved it with."""

    def __init__(self, path: Path, there: Table | None) -> None:
        if path.suffix.lower() not in _PLAIN_TEXT:
            raise MlspError(f"Cannot add verdicts to {path}. End its name in .csv.")
        check_writable([path], [])
        self.path, self._columns = path, [column_key(name) for name in LOG_COLUMNS]
        self._delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
        self._encoding, self._decimal_mark = "utf-8", "."
        if there is not None:
            self._follow(there)

    def append(self, verdicts: list[Verdict]) -> int:
        """Put them on the disk, and say in how many bytes. If this raises, none is there."""
        text = io.StringIO()
        rows = csv.writer(text, delimiter=self._delimiter, lineterminator="\n")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b", buffering=0) as file:
                size, line_end = file.seek(0, os.SEEK_END), "\n".encode(self._encoding)
                file.seek(max(size - len(line_end), 0))
                if not size:
                    rows.writerow(LOG_COLUMNS)
                elif file.read() != line_end:
                    text.write("\n")
                rows.writerows(map(self._cells, verdicts))
                content = text.getvalue().encode(self._encoding, "backslashreplace")
                _write_whole(file, content, size)
                return len(content)
        except OSError as error:
            raise MlspError(f"Cannot write {self.path}: {error.strerror or error}.") from error

    def _follow(self, table: Table) -> None:
        needed = (name for name in LOG_COLUMNS if name != "common_name")
        if lacking := [name for name in needed if table.find(name) is None]:
            raise MlspError(
                f"Cannot add verdicts to {self.path}, which has no column named {some(lacking, 3)}."
                f" Name a new file first: --verdicts new.csv --verdicts {self.path}"
            )
        with self.path.open("rb") as file:
            first_bytes = file.read(4)
        found = json.detect_encoding(first_bytes)
        is_big_endian = first_bytes.startswith(b"\xfe\xff")
        self._encoding = "utf-16-be" if is_big_endian else _APPENDABLE.get(found, found)
        self._columns, self._delimiter = list(map(column_key, table.header)), table.delimiter
        self._decimal_mark = "," if table.has_decimal_commas else "."

    def _cells(self, verdict: Verdict) -> list[object]:
        cells: dict[str, object] = {}
        for name, value in zip(LOG_COLUMNS, verdict, strict=False):
            if isinstance(value, float):
                value = (
                    "" if math.isnan(value) else f"{value:.12g}".replace(".", self._decimal_mark)
                )
            elif isinstance(value, Path):
                value = path_text(value)
            cells[column_key(name)] = with_apostrophe(value) or ""
        return [cells.get(column, "") for column in self._columns]


def _write_whole(file: io.FileIO, content: bytes, size_before: int) -> None:
    try:
        while content:
            content = content[file.write(content) :]
        os.fsync(file.fileno())
    except OSError:
        with contextlib.suppress(OSError):
            file.truncate(size_before)
        raise
