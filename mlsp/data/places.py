"""Sites, from the folders that people and recorders make."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from mlsp.data.names import name_key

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
# Neither a kind of file nor a card or a visit is a place, but two cards hold different recordings.
_KIND = (
    r"data|audio|wavs?|flacs?|mp3s?|src|essential|recordings?|sounds?|clips?|files?|raw|media|my"
    r"|originals?|backups?|copy|annotations?|ann|labels?|tables?|raven|audacity|selections?|txt"
    r"|checked|reviewed|corrected|results?|outputs?|scans?|detections?|v"
)
_BATCH = (
    r"train(ing)?|test|val|songs?|calls?|alarms?|sd|cards?|visit|round|deployment|day|night|week"
    r"|dawn|dusk|batch|stereo|mono|folder"
)
_NUMBER = rf"({_MARK}?\d+|{_MARK}[a-d])?{_MARK}*"
_NAMES_A_KIND = re.compile(rf"(({_KIND})({_MARK}?v\d+)?{_MARK}*)+")
_SORTS_FILES = re.compile(rf"(({_KIND}|{_BATCH}){_NUMBER})+")
_NAMES_A_PLACE = re.compile(
    r"(site|plot|station|point|transect|location|recorder|unit|aru|audiomoth)"
    r"(\w|\w*\d.*|[ _-].*)"
    r"|(am|sm\d|s4a|sm[am]|swift)[ _-]?\d+|[0-9a-f]{16}"
    r"|(.*[ _-])?((north|south)?(east|west)|north|south|ridge|creek|marsh|meadow|forest|woods?"
    r"|river|lake|pond|valley|hill|field|farm|park|garden|bog|site|plot)([ _-]?\d+|[ _-]\w)?"
)
_WITHIN_A_SITE = re.compile(rf"((point|unit|recorder|mic){_MARK}?)?(\d\d?|[a-z])")
_FIRST_YEAR = 1990
_LONGEST_PLAIN_NAME = 40


def place_names(folders: Sequence[str], year: int | None = None) -> list[str]:
    """The folders that could name a place, outermost first, without any date after the name.

    ``year`` is the recording's, which tells a site numbered 2001 from that year's folder.
    """
    names, follows_date = [], False
    for folder in folders:
        follows_date = is_date(folder, year) or (
            follows_date and bool(re.fullmatch(r"\d\d?", folder))
        )
        if not (follows_date or _sorts_files(folder) or _DATE_FIRST.fullmatch(folder)):
            dated = _DATE_LAST.fullmatch(folder)
            names.append(dated["rest"] if dated else folder)
    return [name for name in names if name not in ("", "..", "/")]


def looks_like_a_place(folder: str) -> bool:
    """Whether a name is plainly a site's or a recorder's, as ``north`` and ``Plot 3`` are."""
    return bool(_NAMES_A_PLACE.fullmatch(name_key(folder)))


def _sorts_files(folder: str) -> bool:
    """Whether a folder is named for a kind of file, a card or a visit."""
    return len(folder) < _LONGEST_PLAIN_NAME and bool(_SORTS_FILES.fullmatch(name_key(folder)))


def names_a_kind(folder: str) -> bool:
    """Whether a folder is named for a kind of file alone, as ``audio`` and ``my labels`` are."""
    return len(folder) < _LONGEST_PLAIN_NAME and bool(_NAMES_A_KIND.fullmatch(name_key(folder)))


def sites_from_folders(
    folders: Mapping[Path, Sequence[str]], years: Mapping[Path, int] | None = None
) -> dict[Path, str | None]:
    """Each file's site: the nearest of its folders that names a place."""
    places = {file: place_names(parts, (years or {}).get(file)) for file, parts in folders.items()}
    parents = defaultdict(set)
    for names in places.values():
        if len(names) > 1:
            parents[name_key(names[-1])].add(name_key(names[-2]))
    sites: dict[Path, str | None] = {}
    after_dates = {}
    for file, parts in folders.items():
        names = places[file]
        # Ridge/1 is not Creek/1, and Ridge/North is not Creek/North.
        nearest = name_key(names[-1]) if names else ""
        is_shared = _WITHIN_A_SITE.fullmatch(nearest) or len(parents[nearest]) > 1
        sites[file] = "/".join(names[-2:] if is_shared else names[-1:]) or None
        dated = [part for part in parts if not _IS_DATE.fullmatch(part)]
        if not names and (found := next(filter(None, map(_DATE_FIRST.fullmatch, dated)), None)):
            after_dates[file] = found["rest"]
    # What follows a date is a site only if it varies. Some recorders put their schedule there.
    return sites | (after_dates if len(set(after_dates.values())) > 1 else {})


def is_date(folder: str, year: int | None = None) -> bool:
    """Whether a folder is named for a day, a month, a season or a year."""
    if re.fullmatch(r"\d{4}", folder):
        first, last = (year - 1, year + 1) if year else (_FIRST_YEAR, date.today().year)
        return first <= int(folder) <= last
    return bool(_IS_DATE.fullmatch(folder))
