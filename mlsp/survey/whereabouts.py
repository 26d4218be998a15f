"""Each file's site and clock."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp._plumbing.choices import SiteFrom, check_choice
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, path_text
from mlsp.audio.clock import Origin, read_origin, recorder_prefix
from mlsp.data.names import name_key, spellings
from mlsp.data.places import place_names, sites_from_folders
from mlsp.data.problems import Problems
from mlsp.data.table import find_table
from mlsp.inference.finding import Found, absolute, below, open_files
from mlsp.inference.plan import Listening
from mlsp.survey.deployments import Deployment, parse_zone, read_deployments
from mlsp.survey.files import SurveyFile

log = logging.getLogger("mlsp")

OUTSIDE_DEPLOYMENT = "recorded outside the dates of their deployment"
_IMPOSSIBLE_DATE = "dated by a clock that cannot be right"
_RESET_MONTH = (2000, 1)  # Where some clocks start again after losing power.


class Whereabouts(NamedTuple):
    """All that says where and when files were recorded, besides the files themselves."""

    site: str | None
    site_from: SiteFrom
    known_sites: Sequence[str]
    deployments: Sequence[Deployment]
    zone: tzinfo | None

    @classmethod
    def of(
        cls,
        site: str | None,
        site_from: SiteFrom,
        known_sites: Sequence[str],
        tables: list[Path],
        zone: str | None,
    ) -> "Whereabouts":
        """From a caller's options, checked, and the ``deployment_tables``."""
        check_choice("site_from", site_from, SiteFrom)
        if site and site_from != "auto":
            log.warning("site_from does nothing, as every file's site is given.")
        rows = [row for table in tables for row in read_deployments(table)]
        return cls(site, site_from, known_sites, rows, parse_zone(zone) if zone else None)


def deployment_tables(named: PathLike | None, folders: list[Path]) -> list[Path]:
    """The one that was named, or else any ``deployments.csv`` in the folders being scanned."""
    if named is not None:
        return [Path(named)]
    tables = [
        table for folder in folders if (table := find_table(folder, "deployments", Problems()))
    ]
    if tables:
        log.info("Deployments: %s", some(tables))
    return tables


def open_survey(
    found: Found, listening: Listening, whereabouts: Whereabouts
) -> tuple[list[SurveyFile], dict[str, str]]:
    """The readable files with their sites and clocks, and why each other one is not readable."""
    readable, skipped = open_files(found.files, listening)
    origins = [read_origin(file.typed) for file in readable]
    latest_year = max((origin.time.year for origin in origins if origin.time), default=0)
    opened = [
        (SurveyFile(**vars(file)), _without_reset(origin, latest_year))
        for file, origin in zip(readable, origins, strict=True)
    ]
    years = {file.typed: origin.time.year for file, origin in opened if origin.time}
    sites = _sites([file.typed for file in readable], found, years, whereabouts)
    files = [_placed(file, origin, sites[file.typed], whereabouts) for file, origin in opened]
    _warn_of_whereabouts(files, whereabouts)
    return files, skipped


def _without_reset(origin: Origin, latest_year: int) -> Origin:
    time = origin.time
    if time and (time.year, time.month) == _RESET_MONTH and latest_year > time.year + 1:
        return origin._replace(time=None, impossible_time=time.isoformat())
    return origin


def _sites(
    paths: list[Path], found: Found, years: dict[Path, int], whereabouts: Whereabouts
) -> dict[Path, str | None]:
    """Each file's site, from its folders or from the start of its name.

    ``auto`` takes whichever is a site that the model knows. Failing that it takes a folder below
    the one being scanned, then what stands before the date in the name, then that folder itself.
    """
    if whereabouts.site:
        return dict.fromkeys(paths, whereabouts.site)
    known = {name_key(site): site for site in whereabouts.known_sites}
    folders_of = {path: below(path, found.base).parent.parts for path in paths}
    inside = sites_from_folders(folders_of, years)
    sites: dict[Path, str | None] = {}
    for path in paths:
        outer = place_names(found.base.parts[1:], years.get(path))
        folder = inside[path] or (outer[-1] if outer else None)
        prefix = recorder_prefix(path)
        name = prefix or path.stem.split("_")[0]
        if whereabouts.site_from != "auto":
            sites[path] = folder if whereabouts.site_from == "folder" else name
            continue
        nearer = place_names(folders_of[path])[::-1]
        trained_at = [site for site in (folder, name, *nearer) if site and name_key(site) in known]
        is_named = bool(found.folders and place_names([found.base.name], years.get(path)))
        options = [*trained_at, inside[path], prefix, folder if is_named else None]
        sites[path] = next(filter(None, options), None)
    spelt = spellings(path_text(site) for site in sites.values() if site) | known
    return {path: site and spelt[name_key(path_text(site))] for path, site in sites.items()}


def _placed(
    file: SurveyFile, origin: Origin, site: str | None, whereabouts: Whereabouts
) -> SurveyFile:
    """The file with its site, clock and deployment."""
    path = absolute(file.typed)
    names = {origin.serial, recorder_prefix(file.typed) or "", *path.parent.parts}
    folded = {name_key(name) for name in names}
    rows = [row for row in whereabouts.deployments if row.covers(folded, path, site)]
    timed = [_timed(file, origin, row, whereabouts.zone) for row in rows]
    current = [found for found in timed if not found.not_effort] or timed[:1]
    if not current:
        return replace(_timed(file, origin, None, whereabouts.zone), site=site)
    chosen = _most_specific(current)
    assert chosen.deployment is not None
    return replace(chosen, site=whereabouts.site or chosen.deployment.site or site)


def _most_specific(options: list[SurveyFile]) -> SurveyFile:
    def detail(file: SurveyFile) -> tuple[bool, int]:
        row = file.deployment or Deployment()
        return bool(row.recorder), len(Path(row.folder).parts)

    most = max(map(detail, options))
    best = [file for file in options if detail(file) == most]
    # A recording that runs over a change of site goes with the one at which it began.
    best = [file for file in best if _begins_inside(file)] or best
    rows = [file.deployment for file in best if file.deployment]
    if rival := next((row for row in rows if row.site != rows[0].site), None):
        raise MlspError(
            f"{rows[0].where} and {rival.where.rpartition(', ')[2]} put {best[0].name} at two "
            "sites. Give the rows dates and times that do not overlap, or folders of their own."
        )
    return best[0]


def _begins_inside(file: SurveyFile) -> bool:
    row, starts = file.deployment or Deployment(), file.local_times(np.zeros(1))
    return all(row.start <= start.replace(tzinfo=None) < row.end for start in starts)


def _timed(
    file: SurveyFile, origin: Origin, row: Deployment | None, zone: tzinfo | None
) -> SurveyFile:
    if origin.time is None:
        return replace(file, deployment=row, not_effort=origin.impossible_time and _IMPOSSIBLE_DATE)
    settings = row or Deployment()
    clock, zone = origin.time, settings.zone or zone
    if clock.tzinfo is None and (set_to := settings.clock_zone or zone):
        # A recorder's clock runs on evenly when summer time starts.
        clock = clock.replace(tzinfo=timezone(set_to.utcoffset(clock) or timedelta()))
    longitude = origin.longitude if np.isnan(settings.longitude) else settings.longitude
    if zone is None and longitude is not None and clock.utcoffset() == timedelta():
        zone = timezone(timedelta(hours=round(longitude / 15)))
    timed = replace(file, clock=clock, zone=zone, deployment=row)
    first, last = (
        t.replace(tzinfo=None) for t in timed.local_times(np.array([0, file.info.frames]))
    )
    is_outside = last <= settings.start or first >= settings.end
    return replace(timed, not_effort=OUTSIDE_DEPLOYMENT if is_outside else "")


def _warn_of_whereabouts(files: list[SurveyFile], whereabouts: Whereabouts) -> None:
    unlisted = [file.name for file in files if file.deployment is None]
    if whereabouts.deployments and unlisted:
        log.warning("No row of the deployment table covers: %s.", some(unlisted, 4))
    if in_utc := [file.name for file in files if _is_in_utc(file.clock) and not file.zone]:
        log.warning(
            "Times and days are in UTC, as the recorder's clock was, for: %s. For local days, give "
            "--timezone or a deployment table.",
            some(in_utc, 2),
        )


def _is_in_utc(clock: datetime | None) -> bool:
    return clock is not None and clock.utcoffset() == timedelta()
