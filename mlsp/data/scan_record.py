"""What a scan leaves beside its table: how it was made, and what was surveyed when."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import AwareDatetime, BaseModel, NaiveDatetime, ValidationError, model_validator

from mlsp._plumbing.errors import MlspError, first_fault
from mlsp.data.text import read_text

SLOT_MINUTES = 5


class ScannedFile(NamedTuple):
    """``survey`` is the number of its list of species, and ``audio`` a digest of some bytes."""

    name: str
    audio: str
    site: str
    latitude: float | None
    longitude: float | None
    survey: int
    is_copy: bool


class Slot(NamedTuple):
    """The windows of a file that start in the same few minutes of the clock.

    ``file`` is a number. ``time`` is local, that of the first window, and ``seconds`` is effort.
    """

    file: int
    start: float
    end: float
    seconds: float
    time: AwareDatetime | NaiveDatetime | None


class ScanFacts(BaseModel):
    """All of a record but its effort, which is slow to read and which only a summary needs.

    ``folder`` is where the files' names start, from the table's own folder.

    A summary counts from the ``thresholds``, which are never below the model's own unless
    ``calibrated``. It has the ``always_shown`` species even if they were never found. Each of the
    ``surveys`` lists those that a file could rule out.
    """

    kind: Literal["mlsp scan"] = "mlsp scan"
    format_version: Literal[1] = 1
    model: str
    detector_digest: str
    scores_digest: str
    method: str
    folder: str
    window: float
    hop: float
    channel: int | None
    rows: int
    thresholds: dict[str, float]
    lowest_kept: dict[str, float]
    calibrated: list[str]
    names: dict[str, str]
    always_shown: list[str]
    surveys: list[list[str]]
    files: list[ScannedFile]

    def keeps_every_row(self) -> bool:
        return not any(self.lowest_kept.values())

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError as error:
            cause = first_fault(error)
            raise MlspError(
                f"{path} is not a scan's record ({cause}). Scan again, which takes little time."
            ) from None


class ScanRecord(ScanFacts):
    """The whole of it."""

    effort: list[Slot]

    @model_validator(mode="after")
    def _check_numbers(self) -> Self:
        if not all(0 <= file.survey < len(self.surveys) for file in self.files):
            raise ValueError("a file has no such survey")
        if not all(0 <= slot.file < len(self.files) for slot in self.effort):
            raise ValueError("some effort is of no file")
        return self
