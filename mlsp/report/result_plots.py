"""The figures of a calibration and of a summary."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mlsp.report.plots import BLUE, GREY, ORANGE, short
from mlsp.results.activity import ALL_SITES

_MOST_SITES_NAMED = 8


def calibration_figure(
    curve: pd.DataFrame, sample: pd.DataFrame, threshold: float, wanted: float
) -> Figure:
    """One species' chance and precision against its score."""
    figure = Figure((4.2, 2.6))
    axes = figure.subplots()
    for name, colour in (("chance", BLUE), ("precision", ORANGE)):
        bounds = curve[f"{name}_low"], curve[f"{name}_high"]
        axes.fill_between(curve["threshold"], *bounds, color=colour, alpha=0.15, linewidth=0)
        axes.plot(curve["threshold"], curve[name], color=colour, linewidth=1.4)
    axes.plot(sample["score"], np.where(sample["is_right"], 1.05, -0.05), "|", color="#1c2630")
    axes.axhline(wanted, color=GREY, linewidth=0.8, linestyle=":")
    if not np.isnan(threshold):
        axes.axvline(threshold, color="#1c2630", linewidth=0.8, linestyle="--")
    axes.set(xlabel="Score", ylabel="Share that is right", ylim=(-0.1, 1.1))
    return figure


def accumulation_figure(table: pd.DataFrame) -> Figure:
    """Species against hours of effort, for all the sites together and for each."""
    figure = Figure((9, 3))
    together, apart = figure.subplots(1, 2, sharey=True)
    is_few = table["site"].nunique() <= 1 + _MOST_SITES_NAMED
    for site, own in table.groupby("site"):
        if site != ALL_SITES:
            named: dict[str, Any] = {"label": short(str(site))} if is_few else {"color": GREY}
            apart.step(own["hours"], own["species"], where="post", linewidth=1, **named)
            continue
        together.step(own["hours"], own["species"], where="post", color=BLUE, label="Counted")
        together.step(
            own["hours"], own["confirmed"], "--", where="post", color=ORANGE, label="Confirmed"
        )
    together.set(xlabel="Hours of effort at all sites", ylabel="Species")
    together.set_ylim(bottom=0)
    together.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    together.legend(loc="upper left")
    if is_few and apart.lines:
        apart.legend(apart.lines, [line.get_label() for line in apart.lines], loc="upper left")
    apart.set(xlabel="Hours of effort at each site", visible=bool(apart.lines))
    return figure
