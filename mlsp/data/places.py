"""Sites, from the folders that people and recorders make."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from mlsp.data.names import fold

_MONTH = (
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?|spring|summer|autumn|fall|winter"
)
_YEAR, _MARK = r"(19|20)\d\d", r"[ _.-]"
_DATE = (
    rf"{_YEAR}{_MARK}?[01]\d({_MARK}?[0-3]\d([ _t-]?\d\d[_:.-]?\d\d([_:.-]?\d\d)?)?)?"
    rf"|\d\d?{_MARK}\d\d?{_MARK}(19|20)?\d\d|{_YEAR}{_MARK}\d\d?{_MARK}\d\d?|[0-3]\d[0-3]\d{_YEAR}"
    rf"|(\d+{_MARK}?){{0,2}}({_MONTH})({_MARK}?\d+){{0,2}}"
)
_IS_DATE = re.compile(rf"({_DATE})({_MARK}+(to{_MARK})?({_DATE}))?", re.IGNORECASE)
_DATE_FIRST = re.compile(rf"(?=\d{{4}})(?:{_DATE}){_MARK}+(?P<rest>.+)", re.IGNORECASE)
_DATE_LAST = re.compile(rf"(?P<rest>.+?){_MARK}+(?=\d{{4}})(?:{_DATE})", re.IGNORECASE)
# Folders that sort files by kind, card or visit, and so name no place.
_SORTING_WORD = (
    r"data|audio|wavs?|flacs?|mp3s?|src|essential|recordings?|sounds?|clips?|files?|raw|media|my"
    r"|originals?|backups?|copy|annotations?|ann|labels?|tables?|raven|audacity|selections?|txt"
    r"|checked|reviewed|corrected|results?|outputs?|scans?|detections?|train(ing)?|test|val"
    r"|songs?|calls?|alarms?|sd|cards?|visit|round|deployment|day|night|week|dawn|dusk|batch|v"
)
_SORTS_FILES = re.compile(rf"(({_SORTING_WORD})s?({_MARK}?\d+|{_MARK}[a-d])?{_MARK}*)+")
_WITHIN_A_SITE = re.compile(rf"((point|unit|recorder|mic){_MARK}?)?(\d\d?|[a-z])")
_BEFORE_CLOCK = re.compile(r"(.+?)(?:_+\d(?:\+\d)?_?)?[_$-]\d{4}-?\d\d-?\d\d[_T$ -]\d\d[-:]?\d\d")
_FIRST_YEAR = 1990


def place_names(folders: Sequence[str], year: int | None = None) -> list[str]:
    """The folders that could name a place, outermost first, without any date after the name.

    ``year`` is the recording's, which tells a site numbered 2001 from that year's folder.
    """
    names, follows_date = [], False
    for folder in folders:
        follows_date = _is_date(folder, year) or (
            follows_date and bool(re.fullmatch(r"\d\d?", folder))
        )
        if not (follows_date or sorts_files(folder) or _DATE_FIRST.fullmatch(folder)):
            dated = _DATE_LAST.fullmatch(folder)
            names.append(dated["rest"] if dated else folder)
    return [name for name in names if name not in ("", "..", "/")]


def sorts_files(folder: str) -> bool:
    """Whether a folder is named for a kind of file, a card or a visit."""
    return len(folder) < 40 and bool(_SORTS_FILES.fullmatch(fold(folder)))


def sites_from_folders(
    folders: Mapping[Path, Sequence[str]], years: Mapping[Path, int] | None = None
) -> dict[Path, str | None]:
    """Each file's site: the nearest of its folders that names a place."""
    sites: dict[Path, str | None] = {}
    after_dates = {}
    for file, parts in folders.items():
        names = place_names(parts, (years or {}).get(file))
        # Ridge/1 and Creek/1 are two places.
        depth = 2 if names and _WITHIN_A_SITE.fullmatch(fold(names[-1])) else 1
        sites[file] = "/".join(names[-depth:]) or None
        dated = [part for part in parts if not _IS_DATE.fullmatch(part)]
        if not names and (found := next(filter(None, map(_DATE_FIRST.fullmatch, dated)), None)):
            after_dates[file] = found["rest"]
    # What follows a date is a site only if it varies. Some recorders put their schedule there.
    return sites | (after_dates if len(set(after_dates.values())) > 1 else {})


def recorder_prefix(file: Path) -> str | None:
    """What stands before the time stamp in a file's name."""
    found = _BEFORE_CLOCK.match(file.stem)
    return found[1] if found and not re.match(r"S\d{8}T", file.stem) else None


def _is_date(folder: str, year: int | None) -> bool:
    if re.fullmatch(r"\d{4}", folder):
        first, last = (year - 1, year + 1) if year else (_FIRST_YEAR, date.today().year)
        return first <= int(folder) <= last
    return bool(_IS_DATE.fullmatch(folder))
