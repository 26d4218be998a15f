"""Finding a scan's files, and each one's site and clock."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from mlsp.audio.clock import Origin, read_origin, recorder_prefix
from mlsp.audio.decode import AUDIO_SUFFIXES, find_audio, probe
from mlsp.data.names import fold, spellings
from mlsp.data.places import place_names, sites_from_folders
from mlsp.errors import MlspError, some
from mlsp.files import PathLike, path_text, real_path, stamp
from mlsp.survey.deployments import Deployment
from mlsp.survey.plan import Listening, Source

log = logging.getLogger("mlsp")

SiteFrom = Literal["auto", "folder", "name"]
OUTSIDE_DEPLOYMENT = "recorded outside the dates of their deployment"
_IMPOSSIBLE_DATE = "dated by a clock that cannot be right"
_RESET_MONTH = (2000, 1)  # Where some clocks start again after losing power.


class Found(NamedTuple):
    """Audio files as typed, and the folder that holds all that was asked for."""

    files: list[Path]
    base: Path
    folders: list[Path]


class Whereabouts(NamedTuple):
    """All that says where and when files were recorded, besides the files themselves."""

    site: str | None
    site_from: SiteFrom
    known_sites: Sequence[str]
    deployments: Sequence[Deployment]
    zone: tzinfo | None


def find_files(paths: Iterable[PathLike]) -> Found:
    """Each audio file once, however many links lead to it."""
    given = [Path(path) for path in paths]
    if not given:
        raise MlspError("Name the audio files or folders to scan.")
    folders = [path for path in given if os.path.isdir(path)]
    found: dict[Path, Path] = {}
    for path in given:
        files, passed_over = (
            find_audio(path, dead_links=True) if os.path.isdir(path) else ([path], "")
        )
        if passed_over:
            log.warning("%s", passed_over)
        for file in files:
            found.setdefault(real_path(file), file)
        if not files and len(given) > 1:
            log.warning("%s holds no audio files.", path)
    if not found:
        raise MlspError(f"{some(given)} holds no audio files ({some(AUDIO_SUFFIXES, 5)}).")
    tops = [absolute(path if os.path.isdir(path) else path.parent) for path in given]
    same_drive = [top for top in tops if top.drive == tops[0].drive]
    return Found(list(found.values()), Path(os.path.commonpath(same_drive)), folders)


def absolute(path: Path) -> Path:
    """The path from the root, with links left as they are."""
    return Path(os.path.abspath(path))


def below(file: Path, base: Path) -> Path:
    """A file's path from the folder that was scanned. On another drive, from that drive."""
    full = absolute(file)
    return full.relative_to(base if full.is_relative_to(base) else full.anchor)


def open_sources(
    found: Found, listening: Listening, whereabouts: Whereabouts
) -> tuple[list[Source], dict[str, str]]:
    """Read each file's header. Returns the readable files, and why each other one is not."""
    opened, skipped = [], {}
    for file in found.files:
        try:
            opened.append((_open(file, listening), read_origin(file)))
        except MlspError as error:
            skipped[path_text(file)] = path_text(str(error))
            log.warning("Skipped %s", error)
    if not opened:
        raise MlspError("None of the files can be read.")
    latest_year = max((origin.time.year for _, origin in opened if origin.time), default=0)
    opened = [(source, _without_reset(origin, latest_year)) for source, origin in opened]
    years = {source.typed: origin.time.year for source, origin in opened if origin.time}
    sites = _sites([source.typed for source, _ in opened], found, years, whereabouts)
    sources = [
        _placed(source, origin, sites[source.typed], whereabouts) for source, origin in opened
    ]
    _warn_of_whereabouts(sources, whereabouts)
    return sources, skipped


def _open(file: Path, listening: Listening) -> Source:
    before, info = stamp(file), probe(file)
    if listening.channel is not None and listening.channel > info.channels:
        raise MlspError(f"{file}: there is no channel {listening.channel}; it has {info.channels}.")
    return Source(path_text(file), file, real_path(file), before, info, listening)


def _without_reset(origin: Origin, latest_year: int) -> Origin:
    time = origin.time
    if time and (time.year, time.month) == _RESET_MONTH and latest_year > time.year + 1:
        return origin._replace(time=None, impossible_time=time.isoformat())
    return origin


def _sites(
    files: list[Path], found: Found, years: dict[Path, int], whereabouts: Whereabouts
) -> dict[Path, str | None]:
    """Each file's site, from its folders or from the start of its name.

    ``auto`` takes whichever is a site that the model knows. Failing that it takes a folder below
    the one being scanned, then what stands before the date in the name, then that folder itself.
    """
    if whereabouts.site:
        return dict.fromkeys(files, whereabouts.site)
    known = {fold(site): site for site in whereabouts.known_sites}
    folders_of = {file: below(file, found.base).parent.parts for file in files}
    inside = sites_from_folders(folders_of, years)
    sites: dict[Path, str | None] = {}
    for file in files:
        outer = place_names(found.base.parts[1:], years.get(file))
        folder = inside[file] or (outer[-1] if outer else None)
        prefix = recorder_prefix(file)
        name = prefix or file.stem.split("_")[0]
        if whereabouts.site_from != "auto":
            sites[file] = folder if whereabouts.site_from == "folder" else name
            continue
        nearer = place_names(folders_of[file])[::-1]
        trained_at = [site for site in (folder, name, *nearer) if site and fold(site) in known]
        is_named = bool(found.folders and place_names([found.base.name], years.get(file)))
        options = [*trained_at, inside[file], prefix, folder if is_named else None]
        sites[file] = next(filter(None, options), None)
    spelt = spellings(path_text(site) for site in sites.values() if site) | known
    return {file: site and spelt[fold(path_text(site))] for file, site in sites.items()}


def _placed(source: Source, origin: Origin, site: str | None, whereabouts: Whereabouts) -> Source:
    """The source with its site, clock and deployment."""
    path = absolute(source.typed)
    names = {origin.serial, recorder_prefix(source.typed) or "", *path.parent.parts}
    folded = {fold(name) for name in names}
    rows = [row for row in whereabouts.deployments if row.covers(folded, path, site)]
    timed = [_timed(source, origin, row, whereabouts.zone) for row in rows]
    current = [found for found in timed if not found.not_effort] or timed[:1]
    if not current:
        return replace(_timed(source, origin, None, whereabouts.zone), site=site)
    chosen = _most_specific(current)
    assert chosen.deployment is not None
    return replace(chosen, site=whereabouts.site or chosen.deployment.site or site)


def _most_specific(options: list[Source]) -> Source:
    def detail(source: Source) -> tuple[bool, int]:
        row = source.deployment or Deployment()
        return bool(row.recorder), len(Path(row.folder).parts)

    most = max(map(detail, options))
    best = [source for source in options if detail(source) == most]
    # A recording that runs over a change of site goes with the one at which it began.
    best = [source for source in best if _begins_inside(source)] or best
    rows = [source.deployment for source in best if source.deployment]
    if rival := next((row for row in rows if row.site != rows[0].site), None):
        raise MlspError(
            f"{rows[0].where} and {rival.where.rpartition(', ')[2]} put {best[0].name} at two "
            "sites. Give the rows dates and times that do not overlap, or folders of their own."
        )
    return best[0]


def _begins_inside(source: Source) -> bool:
    row, starts = source.deployment or Deployment(), source.local_times(np.zeros(1))
    return all(row.start <= start.replace(tzinfo=None) < row.end for start in starts)


def _timed(source: Source, origin: Origin, row: Deployment | None, zone: tzinfo | None) -> Source:
    if origin.time is None:
        return replace(
            source, deployment=row, not_effort=origin.impossible_time and _IMPOSSIBLE_DATE
        )
    settings = row or Deployment()
    clock, zone = origin.time, settings.zone or zone
    if clock.tzinfo is None and (set_to := settings.clock_zone or zone):
        # A recorder's clock runs on evenly when summer time starts.
        clock = clock.replace(tzinfo=timezone(set_to.utcoffset(clock) or timedelta()))
    longitude = origin.longitude if np.isnan(settings.longitude) else settings.longitude
    if zone is None and longitude is not None and clock.utcoffset() == timedelta():
        zone = timezone(timedelta(hours=round(longitude / 15)))
    timed = replace(source, clock=clock, zone=zone, deployment=row)
    first, last = (
        t.replace(tzinfo=None) for t in timed.local_times(np.array([0, source.info.frames]))
    )
    is_outside = last <= settings.start or first >= settings.end
    return replace(timed, not_effort=OUTSIDE_DEPLOYMENT if is_outside else "")


def _warn_of_whereabouts(sources: list[Source], whereabouts: Whereabouts) -> None:
    unlisted = [source.name for source in sources if source.deployment is None]
    if whereabouts.deployments and unlisted:
        log.warning("No row of the deployment table covers: %s.", some(unlisted, 4))
    if in_utc := [
        source.name for source in sources if _is_in_utc(source.clock) and not source.zone
    ]:
        log.warning(
            "Times and days are in UTC, as the recorder's clock was, for: %s. For local days, give "
            "--timezone or a deployment table.",
            some(in_utc, 2),
        )


def _is_in_utc(clock: datetime | None) -> bool:
    return clock is not None and clock.utcoffset() == timedelta()
