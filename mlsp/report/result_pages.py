"""The reports of a calibration and of a summary."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import counted
from mlsp._plumbing.parallel import progress
from mlsp.report import plots, result_plots
from mlsp.report.media import figure_uri
from mlsp.report.page import Card, Page, Section
from mlsp.results.activity import STEP_HOURS
from mlsp.results.calibrate import Calibration
from mlsp.results.summary import Summary

_MOST_CURVES, _SPECIES_DRAWN, _MOST_ROWS = 120, 40, 2_000
_RATE = "Detections per hour of effort"
_GREY = "Grey means not surveyed."


def calibration_page(result: Calibration) -> Page:
    lines = result.table.set_index("species")
    drawn = list(result.curves.items())[:_MOST_CURVES]
    cards = []
    for species, (curve, sample) in progress(drawn, len(drawn), "Drawing"):
        line = lines.loc[species].to_dict()
        figure = result_plots.calibration_figure(curve, sample, line["threshold"], result.precision)
        text = f"{line['right']} right of {line['sampled']} sampled. Status: {line['status']}."
        title = " ".join(filter(None, [species, line.get("common_name")]))
        cards.append(Card(title, text, figure_uri(figure)))
    legend = (
        "Blue is the chance that a detection with this score is right, and orange the precision of "
        "all with this score or more, each with its 95% interval. Ticks are verdicts: right at the "
        "top, and the others at the bottom. The dashed line is the threshold."
    )
    if len(drawn) < len(result.curves):
        legend += f" The first {_MOST_CURVES} are drawn."
    meaning = "Kept detections reach the threshold. More is about how many verdicts are lacking."
    sections = [Section("Thresholds", meaning, table=result.table)]
    sections += [Section("Curves", legend, cards=cards)] if cards else []
    return "Calibration", [result.headline(), *result.notes], sections


def summary_page(result: Summary) -> Page:
    tables = result.tables
    lists = tables["species-lists"]
    counts = lists[lists["species"].isin(result.histories)].groupby("species")["detections"].sum()
    commonest = counts.nlargest(_SPECIES_DRAWN).index
    sections = [_listed("Species at each site", "", lists)]
    for name, key, title in (
        ("rates", "site", "Rates at each site"),
        ("by-sunrise", "hours_after_sunrise", "Through the day, in hours after sunrise"),
        ("by-hour", "hour", "Through the day, by the local clock"),
        ("by-day", "date", "Through the season"),
    ):
        if name in tables and len(commonest):
            figure = plots.heat_figure(_rates(tables[name], key, commonest), _RATE)
            sections.append(Section(title, f"The commonest species. {_GREY}", figure_uri(figure)))
    if "accumulation" in tables:
        figure = result_plots.accumulation_figure(tables["accumulation"])
        text = "A curve that still rises suggests that more effort would find more."
        sections.append(Section("Species accumulation", text, figure_uri(figure)))
    sections.append(_listed("How each species was counted", "", tables["thresholds"]))
    confirmed = tables["confirmed"]
    amount = f"{counted(len(confirmed), 'detection')}."
    sections.append(_listed("Confirmed by ear", amount, confirmed))
    return "Summary", result.notes, sections


def _listed(title: str, text: str, table: pd.DataFrame) -> Section:
    if len(table) > _MOST_ROWS:
        text += f" The first {_MOST_ROWS:,} rows are shown, and the table's file has all."
    shown = table.head(_MOST_ROWS)
    days = {str(name): shown[name].dt.date for name in shown.select_dtypes("datetime")}
    return Section(title, text.strip(), table=shown.assign(**days) if len(table) else None)


def _rates(table: pd.DataFrame, key: str, species: pd.Index) -> pd.DataFrame:
    """(species, keys), with the hours and days that were not recorded as gaps."""
    rates = table.pivot(index="species", columns=key, values="per_hour").loc[species]
    if "common_name" in table:
        names = table.dropna(subset="common_name").set_index("species")["common_name"].to_dict()
        rates = rates.rename(index=lambda code: names.get(code) or code)
    if key == "hour":
        return rates.reindex(columns=range(24))
    if key == "hours_after_sunrise":
        first, last = table[key].min(), table[key].max()
        return rates.reindex(columns=np.arange(first, last + STEP_HOURS / 2, STEP_HOURS))
    return rates.reindex(columns=plots.every_day(rates.columns)) if key == "date" else rates
