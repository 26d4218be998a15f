"""What ``summarize`` returns, and writing it as a folder."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike
from mlsp.data.outputs import (
    FOLDER,
    SUMMARY,
    check_outputs,
    check_suffix,
    is_untouched,
    replacing,
    write_table,
)
from mlsp.results.histories import History, file_stems


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Shown):
    """``tables`` go by the names of their files, and ``histories`` by species."""

    tables: dict[str, pd.DataFrame]
    histories: dict[str, History]
    notes: list[str]
    read: list[Path]

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.read

    def write(self, folder: PathLike, *, force: bool = False) -> None:
        """Write every table and history. Those that only an earlier summary had are removed."""
        folder = Path(folder)
        if folder.is_file():
            raise MlspError(f"{folder} is a file. Name a folder for the summary.")
        if not folder.is_dir():
            check_suffix(FOLDER, folder)
        parts: dict[Path, pd.DataFrame | str] = {
            folder / f"{name}.csv": table for name, table in self.tables.items()
        }
        for species, stem in file_stems(self.histories).items():
            history = self.histories[species]
            parts[folder / "unmarked" / f"{stem}.csv"] = history.for_unmarked()
            if history.detected.notna().any(axis=None):
                parts[folder / "spOccupancy" / f"{stem}.R"] = history.for_spoccupancy()
        for path in parts:
            check_outputs({SUMMARY: path}, self.read, force=force)
        for path, part in parts.items():
            if isinstance(part, str):
                with replacing(SUMMARY, path, force=force) as partial:
                    partial.write_text(part, "ascii")
            else:
                write_table(SUMMARY, part, path, force=force, missing="NA")
        for pattern in ("*.csv", "unmarked/*.csv", "spOccupancy/*.R"):
            for path in folder.glob(pattern):
                if path not in parts and path.is_file() and is_untouched(SUMMARY, path):
                    path.unlink()

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return self.notes[0], [self.tables["species-lists"]]
