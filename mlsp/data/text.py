"""A user's file as text, and its quotes as they were meant."""

import bz2
import functools
import gzip
import json
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from mlsp._plumbing import limits
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import stamp

PACKED_SUFFIXES = (".gz", ".zip", ".bz2", ".xz")
_OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


def read_text(path: Path, *, guess: bool = False, most_bytes: int | None = None) -> str:
    """A UTF-8 or UTF-16 file. Other encodings cannot be told apart, so they are refused.

    ``guess``, which replaces bad bytes, and ``most_bytes`` are only for finding out what a file is.
    """
    raw = _read_bytes(path, most_bytes)
    try:
        return raw.decode(json.detect_encoding(raw), "replace" if guess else "strict")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise MlspError(
            f"{path}, line {line}: this is not UTF-8 text, so its names could be garbled. "
            "Save it as CSV UTF-8 (in a text editor, as UTF-8), or as .xlsx."
        ) from error


def blamed_line(message: str, text: str) -> str:
    """The line that holds the name which an error blames, if one is plainly it."""
    cause = re.split(r" Did you mean| Choose from", message)[0]
    blamed = (
        re.findall(r"(?:^|: )([\w.]+)(?: =|:)", cause)[-1:] or re.findall(r"'([^']+)'", cause)[-1:]
    )
    for name in blamed:
        whole_word = re.compile(rf"^[^#]*(?<![\w-]){re.escape(name)}(?![\w-])")
        lines = [n for n, line in enumerate(text.splitlines(), 1) if whole_word.search(line)]
        if len(lines) == 1:
            return f", line {lines[0]}"
    return ""


def check_size(path: Path, unpacked: int = 0) -> None:
    """Refuse a table past the limit."""
    if max(stamp(path)[0], unpacked) > limits.TABLE_BYTES:
        raise MlspError(
            f"{path} is past the limit of {limits.TABLE_BYTES / 2**30:g} GiB for a table. "
            "Split it, or drop columns."
        )


def escape_stray_quotes(text: str, delimiter: str) -> str:
    """Quote the cells that start with a quote mark and are not quoted, such as a ditto mark.

    A CSV reader would drop their marks, or swallow every row up to the next one.
    """

    def escaped(found: re.Match[str]) -> str:
        return found["quoted"] or '"' + found[0].strip().replace('"', '""') + '"'

    return _cells_with_quotes(delimiter).sub(escaped, text) if '"' in text else text


@functools.cache
def _cells_with_quotes(delimiter: str) -> re.Pattern[str]:
    stop = re.escape(delimiter) + r"\r\n"
    cell_end = rf" *(?![^{stop}])"
    closed_on_its_line = rf'[^"\r\n]*[^"{stop} ]"{cell_end}'
    ditto = rf'"{cell_end}(?!{closed_on_its_line})'
    # Annotation tools know no quoting, so between tabs a quote reaches no further than its cell.
    quoted = r'"(?:[^"\t]|"")*+"' if delimiter == "\t" else r'"(?:[^"]|"")*+"'
    stray = rf'"[^{stop}]*' if delimiter == "\t" else rf'"[^"{stop}]*"[^{stop}]*'
    return re.compile(rf"(?<![^{stop}]) *(?:{ditto}|(?P<quoted>{quoted}){cell_end}|{stray})")


def _read_bytes(path: Path, most_bytes: int | None) -> bytes:
    try:
        with _open(path) as file:
            if most_bytes:
                return file.read(most_bytes)
            check_size(path)
            raw = bytearray()
            while len(raw) <= limits.TABLE_BYTES and (block := file.read(2**20)):
                raw += block
    except _DAMAGED as error:
        raise MlspError(f"{path}: cannot be unpacked ({error}).") from error
    except OSError as error:
        raise MlspError(f"{path}: {error.strerror or error}.") from error
    check_size(path, len(raw))
    return bytes(raw)


def _open(path: Path) -> IO[bytes]:
    if ".tar" in path.suffixes:
        raise MlspError(f"{path}: tar archives are not read. Pack the table with zip or gzip.")
    if path.suffix.lower() != ".zip":
        return _OPENERS.get(path.suffix.lower(), open)(path, "rb")  # type: ignore[operator,no-any-return]
    with zipfile.ZipFile(path) as archive:
        names = [
            member.filename
            for member in archive.infolist()
            if not (
                member.is_dir() or re.search(r"(^|/)(\.|__MACOSX)|\.record\.json$", member.filename)
            )
        ]
        if len(names) != 1:
            raise MlspError(f"{path} must hold one file, and holds: {some(names) or 'none'}.")
        if names[0].lower().endswith((*PACKED_SUFFIXES, ".xlsx")):
            raise MlspError(f"{path} must hold a plain table, and holds {names[0]}.")
        return archive.open(names[0])
