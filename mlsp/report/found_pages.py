"""The reports of a search and of a discovery."""

from __future__ import annotations

from collections.abc import Iterator, Sized

import pandas as pd

from mlsp._plumbing.errors import counted
from mlsp._plumbing.parallel import progress
from mlsp.data.events import BOX_COLUMNS
from mlsp.inference.plan import Listening
from mlsp.report import plots
from mlsp.report.cards import listening_card
from mlsp.report.media import figure_uri
from mlsp.report.page import Card, Page, Section
from mlsp.survey.discover import Discovery
from mlsp.survey.group_clips import clip_around, varied_examples
from mlsp.survey.search import Search

_MOST_CARDS, _MOST_SECTIONS, _MATCHES_SHOWN, _EXAMPLES_SHOWN, _SITES_DRAWN = 60, 40, 18, 3, 6
_SECONDS_AROUND_A_SOUND = 3.0


def search_page(result: Search) -> Page:
    by_sound = list(result.matches.groupby("species", sort=False))
    shown = min(max(_MOST_CARDS // len(by_sound), _EXAMPLES_SHOWN), _MATCHES_SHOWN)
    sections = [
        Section(str(name), cards=_cards(own.head(shown), result.listening))
        for name, own in _first(by_sound)
    ]
    notes = [f"{result.amount()}.", "The best matches. A score only ranks them, so check by ear."]
    return "Search", notes + _more(by_sound), sections + _skipped(result.skipped)


def discovery_page(result: Discovery) -> Page:
    notes = [f"{result.amount()}. Clear, frequent sounds of animals come first."]
    notes += result.notes()
    if result.groups.empty:
        return "Discovery", notes, _skipped(result.skipped)
    listening = result.listening._replace(window=_SECONDS_AROUND_A_SOUND)
    by_group = list(result.sounds.groupby("species", sort=False))
    text = (
        "Animal is the chance that an animal made the sound. One species may have several groups."
    )
    sections = [Section("Groups", text, table=result.groups)]
    for name, own in _first(by_group):
        size = f"{counted(len(own), 'window')} in {counted(own['file'].nunique(), 'file')}."
        cards = _cards(varied_examples(own, _EXAMPLES_SHOWN), listening)
        sections.append(Section(str(name), size, _spread(own), cards=cards))
    return "Discovery", notes + _more(by_group), sections + _skipped(result.skipped)


def _first[Item](items: list[Item]) -> Iterator[Item]:
    return progress(items[:_MOST_SECTIONS], min(len(items), _MOST_SECTIONS), "Drawing")


def _more(items: Sized) -> list[str]:
    is_cut = len(items) > _MOST_SECTIONS
    return [f"The first {_MOST_SECTIONS} of {len(items):,} are shown."] if is_cut else []


def _skipped(skipped: pd.DataFrame) -> list[Section]:
    return [Section("Skipped files", table=skipped)] if len(skipped) else []


def _spread(sounds: pd.DataFrame) -> str:
    """A figure of sites and hours, if either is known."""
    known = sounds.reindex(columns=["site", "time"]).astype("string")
    by_site = known["site"].value_counts().head(_SITES_DRAWN)
    by_hour = known["time"].dropna().str.extract(r"T(\d\d)")[0].astype(int).value_counts()
    if by_site.empty and by_hour.empty:
        return ""
    return figure_uri(plots.spread_figure(by_site, by_hour))


def _cards(rows: pd.DataFrame, listening: Listening) -> list[Card]:
    cards = []
    for row in rows.to_dict("records"):
        clip = clip_around(row["file"], row["start"], row["end"], listening)
        boxes = [[row[column] for column in BOX_COLUMNS]] if "low_hz" in row else []
        text = f"{row['file']} at {row['start']:.1f} s."
        cards.append(listening_card(f"Score {row['score']:.2f}", text, clip, boxes))
    return cards
