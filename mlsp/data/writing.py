"""Writing tables, in the dialect and packing that their name asks for."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd

from mlsp._plumbing.files import PathLike, atomic

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class TableWriter(NamedTuple):
    """An open table."""

    file: IO[str]
    delimiter: str

    def exact(self, frame: pd.DataFrame) -> None:
        """Write what programs read back, such as a submission. Its text is left as it is."""
        self._write(frame, float_format="%.10g")

    def for_spreadsheet(
        self, frame: pd.DataFrame, *, header: bool = True, missing: str = ""
    ) -> None:
        """Write what people open, with an apostrophe before text that would run as a formula."""
        safe = frame.rename(columns=with_apostrophe)
        for position, dtype in enumerate(safe.dtypes):
            if dtype.kind not in "biufM":
                cells = safe.iloc[:, position].astype("category")
                safe.isetitem(position, cells.map(with_apostrophe).to_numpy())
        self._write(safe, header=header, na_rep=missing)

    def _write(self, frame: pd.DataFrame, **options: Any) -> None:
        frame.to_csv(self.file, sep=self.delimiter, index=False, lineterminator="\n", **options)


@contextmanager
def open_table(partial: Path, name: PathLike) -> Iterator[TableWriter]:
    """Open the temporary file of a table that will be called ``name``."""
    final = Path(name)
    packing = final.suffix.lower()
    inner = final.with_suffix("") if packing in (".gz", ".zip") else final
    with ExitStack() as stack:
        stream: Any = stack.enter_context(partial.open("wb"))
        # Packed with fixed dates, so that equal tables are equal files.
        if packing == ".gz":
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        elif packing == ".zip":
            member = zipfile.ZipInfo(inner.name if inner.suffix else f"{inner.name}.csv")
            member.compress_type = zipfile.ZIP_DEFLATED
            archive = stack.enter_context(zipfile.ZipFile(stream, "w"))
            stream = stack.enter_context(archive.open(member, "w", force_zip64=True))
        text = stack.enter_context(io.TextIOWrapper(stream, "utf-8", "backslashreplace", ""))
        yield TableWriter(text, "\t" if inner.suffix.lower() == ".tsv" else ",")


def write_exact(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table in a folder that mlsp has just made."""
    with atomic(path) as partial, open_table(partial, path) as table:
        table.exact(frame)


def with_apostrophe(value: object) -> object:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def without_apostrophe(cell: str) -> str:
    """Undo ``with_apostrophe``."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell
