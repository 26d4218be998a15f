"""What a format of annotation files must do."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from mlsp._plumbing import cache, ledger
from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp.data.events import Events
from mlsp.data.pairing import AudioIndex
from mlsp.data.text import read_text

_LEDGER = ".mlsp-unchecked"


class AnnotationFormat(Component):
    """A kind of text file that holds ``Events``. A subclass with a ``name`` is registered.

    It sets ``suffix``, and writes ``matches`` and ``read``, so that its files are labels. If it
    also writes ``write``, a scan can give it as ``format``. mlsp keeps a list of what scans wrote,
    so that those files are not labels until someone changes or accepts them.

    Parameters
    ----------
    **parameters
        Values for the annotated attributes of the subclass.

    Examples
    --------
    >>> class Marks(mlsp.AnnotationFormat):
    ...     name = "marks"
    ...     suffix = ".marks"
    ...     def matches(self, text):
    ...         return text.startswith("MARKS")
    ...     def read(self, path, audio):
    ...         file = audio.find(path)  # The recording that is named like it, or None.
    ...         rows = [line.split(maxsplit=2) for line in path.read_text().splitlines()[1:]]
    ...         marks = [mlsp.Event(file, float(a), float(b), label) for a, b, label in rows]
    ...         return mlsp.Events.of(marks, [file]) if file else mlsp.Events.of([], [])
    >>> Marks().matches("MARKS\\n1.5 2.25 Wren")
    True
    """

    family = "annotation format"
    entry_point = "mlsp.formats"
    # What follows a recording's stem in the name of its file.
    suffix: ClassVar[str] = ".txt"
    holds_many_recordings: ClassVar[bool] = False

    def matches(self, text: str) -> bool:
        """Whether a file's first lines are of this format."""
        raise NotImplementedError(f"{type(self).__name__} has no matches method")

    def read(self, path: Path, audio: AudioIndex) -> Events:
        """A file's events, and what it says was checked. Faults may go in ``audio.problems``."""
        raise NotImplementedError(f"{type(self).__name__} has no read method")

    def write(self, path: Path, parts: Iterable[Events]) -> None:
        """Write a model's events. The parts are in order, and each is of one recording."""
        raise NotImplementedError

    @classmethod
    def can_write(cls) -> bool:
        return cls.write is not AnnotationFormat.write

    @classmethod
    def extension(cls) -> str:
        """The last part of ``suffix``, such as ``.txt``."""
        return "." + cls.suffix.rpartition(".")[2].lower()

    def mark_unchecked(self, written: Path, path: Path) -> None:
        """Note that the file which is about to become ``path`` is a model's own."""
        for line, ledgers in self._ledger_lines(path, read_text(written, guess=True)):
            ledger.add(line, ledgers)

    def is_unchecked(self, path: Path) -> bool:
        """Whether a scan wrote this file, and nobody has changed or accepted it."""
        text = read_text(path, guess=True)
        if ledger.holds(self._acceptance(path, text), [path.with_name(_LEDGER)]):
            return False
        return any(ledger.holds(line, ledgers) for line, ledgers in self._ledger_lines(path, text))

    def accept(self, path: Path) -> None:
        """Mark an unchecked file as checked."""
        ledger.add(self._acceptance(path, read_text(path, guess=True)), [path.with_name(_LEDGER)])
        if self.is_unchecked(path):
            raise MlspError(f"Cannot mark {path} as checked: its folder cannot be written.")

    def _acceptance(self, path: Path, text: str) -> str:
        return ledger.entry("accepted", path, cache.digest(text.split()))

    def _ledger_lines(self, path: Path, text: str) -> list[tuple[str, list[Path]]]:
        """The folder's ledger knows a file under any name, and the user's in any folder.

        An empty file is like any other, so it is known only by its name and folder together.
        """
        content, beside = cache.digest(text.split()), [path.with_name(_LEDGER)]
        by_name = ledger.entry(self.name, path, content)
        if not text.strip():
            return [(by_name, beside)]
        return [(content, beside), (by_name, ledger.user_ledgers())]
