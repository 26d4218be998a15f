"""Figures. Each takes finished numbers, and none touches pyplot's global state."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mlsp.audio.clip import Clip
from mlsp.audio.noise import whiten_for_features
from mlsp.audio.presenting import shades, with_less_noise
from mlsp.audio.spectrogram import Spectrogram, decibels
from mlsp.bags.segmenter import Segmenter
from mlsp.scoring.curves import roc_curve
from mlsp.scoring.evaluation import judged
from mlsp.scoring.metrics.auc import micro_auc

BLUE, ORANGE, GREY = "#1f6fb2", "#d1600f", "#8793a0"
_MOST_CURVES, _MOST_TICKS, _LONGEST_CAPTION = 8, 24, 48
_MOST_FRAMES_DRAWN, _USUAL_TOP_KHZ = 4_000, 12


def roc_figure(truth: pd.DataFrame, predictions: dict[str, pd.DataFrame]) -> Figure:
    """Pooled ROC curves of the first few entries."""
    figure = Figure((5, 4))
    axes = figure.subplots()
    lines, captions = [], []
    for name, scores in list(predictions.items())[:_MOST_CURVES]:
        pair = [table.to_numpy() for table in judged(truth, scores)]
        curve = roc_curve(*pair)
        lines += axes.plot(curve["false_positive_rate"], curve["true_positive_rate"], linewidth=1.3)
        captions.append(f"{micro_auc(*pair):.3f}  {short(name)}")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 1), ylim=(0, 1.01))
    axes.legend(lines, captions, loc="lower right")
    return figure


def intervals_figure(
    captions: list[str], rows: pd.DataFrame, axis: str, *, zero: bool = False
) -> Figure:
    """Rows of (value, low, high). With ``zero``, intervals that include 0 are grey."""
    figure = Figure((6, 0.6 + 0.24 * len(captions)))
    axes = figure.subplots()
    value, low, high = rows.to_numpy(float).T
    colours = np.where(zero & (low <= 0) & (high >= 0), GREY, BLUE).tolist()
    positions = np.arange(len(captions))
    axes.hlines(positions, low, high, colors=colours)
    axes.scatter(value, positions, c=colours, s=18)
    if zero:
        axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(positions, [short(caption) for caption in captions])
    axes.set(xlabel=axis, ylim=(len(captions) - 0.5, -0.5))
    return figure


def shake_up_figure(table: pd.DataFrame) -> Figure:
    """Each entry's line from its public rank to its private one."""
    figure = Figure((4, 0.8 + 0.24 * len(table)))
    axes = figure.subplots()
    for position, row in enumerate(table.to_dict("records"), start=1):
        colour = GREY if row["move"] == 0 else BLUE if row["move"] > 0 else ORANGE
        axes.plot([0, 1], [row["public_rank"], position], "o-", color=colour, markersize=4)
        axes.text(1.06, position, f"{row['private_rank']}. {short(row['submission'])}", va="center")
    axes.set_xticks([0, 1], ["Public rank", "Private rank"])
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlim=(-0.05, 1.05), ylim=(max(len(table), table["public_rank"].max()) + 0.5, 0.5))
    return figure


def heat_figure(table: pd.DataFrame, legend: str) -> Figure:
    """A table of non-negative numbers. NaN, which means not recorded, is grey."""
    figure = Figure((min(2.5 + 0.35 * table.shape[1], 9), 1 + 0.2 * len(table)))
    axes = figure.subplots()
    axes.set_facecolor("#d8dee4")
    image = axes.imshow(
        table.to_numpy(float), cmap="Blues", aspect="auto", vmin=0, interpolation="none"
    )
    ticks = range(0, table.shape[1], -(-table.shape[1] // _MOST_TICKS))
    names = [short(str(table.columns[tick])) for tick in ticks]
    axes.set_xticks(ticks, names, rotation=90 if max(map(len, names)) > 3 else 0)
    axes.set_yticks(range(len(table)), [short(str(name)) for name in table.index])
    figure.colorbar(image, label=legend, fraction=0.04)
    return figure


def every_day(recorded: pd.Index) -> list[str]:
    """Every day of the survey, unless a recorder's unset clock would stretch it over years."""
    days = pd.date_range(min(recorded), max(recorded))
    return list(days.strftime("%Y-%m-%d") if len(days) <= 3 * 366 else recorded)


def spread_figure(by_site: pd.Series, by_hour: pd.Series) -> Figure:
    """Counts at the commonest sites, and in each hour of the day. An empty one is left out."""
    figure = Figure((9, 1.3))
    left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.3})
    left.barh(range(len(by_site)), by_site.to_numpy(), color=BLUE)
    left.set_yticks(range(len(by_site)), [short(str(site)) for site in by_site.index])
    left.set(xlabel="Windows", ylim=(max(len(by_site), 3) - 0.5, -0.5), visible=bool(len(by_site)))
    right.bar(by_hour.index, by_hour.to_numpy(), width=0.9, align="edge", color=BLUE)
    right.set(xlabel="Hour of the day", ylabel="Windows", xlim=(0, 24), xticks=range(0, 25, 3))
    right.set_visible(bool(len(by_hour)))
    for axis in (left.xaxis, right.yaxis):
        axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return figure


def spectrogram_figure(clip: Clip, boxes: Sequence[Sequence[float]] = ()) -> Figure:
    """A small spectrogram. Boxes are start and end in the file's seconds, and low and high Hz."""
    figure = Figure((4.2, 2.4))
    axes, image = figure.subplots(), with_less_noise(decibels(Spectrogram().of(clip)))
    *_, top_khz = _draw(axes, image, Spectrogram(), clip)
    loudest_khz = top_khz * image.max(axis=1).argmax() / len(image)
    axes.set_autoscale_on(False)
    for start, end, low_hz, high_hz in boxes:
        size = end - start, (high_hz - low_hz) / 1000
        axes.add_patch(Rectangle((start, low_hz / 1000), *size, fill=False, color=ORANGE, lw=0.7))
    if boxes:
        axes.set_ylim(0, min(top_khz, 2 + 1.5 * max(box[3] for box in boxes) / 1000))
    else:
        axes.set_ylim(0, min(top_khz, max(_USUAL_TOP_KHZ, 1.5 * loudest_khz)))
    return figure


def segmentation_figure(clip: Clip, segmenter: Segmenter, title: str = "") -> Figure:
    """Draw a clip's spectrogram, the same denoised, and its outlined segments.

    Parameters
    ----------
    clip : Clip
        The audio.
    segmenter
        The ``segmenter`` of what ``segment`` returned.
    title : str
        Text for the top.

    Returns
    -------
    matplotlib.figure.Figure
        Three panels, in seconds and kHz.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> found = mlsp.segment(mlsp.load_dataset(data).items[0].clip.path, segmenter="canny")
    >>> len(mlsp.segmentation_figure(found.items[0].clip, found.segmenter).axes)
    3
    """
    figure = Figure((11, 7), layout="constrained")
    grid, regions = segmenter.spectrogram, segmenter.regions(clip)
    magnitudes = grid.of(clip)
    denoised = whiten_for_features(magnitudes)
    panels = {"Spectrogram": decibels(magnitudes), "Denoised": denoised}
    panels[f"{regions.max()} segments"] = denoised
    for axes, (name, image) in zip(figure.subplots(3), panels.items(), strict=True):
        extent = _draw(axes, image, grid, clip)
        axes.set_title(name, loc="left")
        axes.label_outer()
    if regions.any() and min(regions.shape) > 1:
        axes.contour(
            regions > 0, [0.5], colors=ORANGE, linewidths=0.9, extent=extent, origin="lower"
        )
    figure.suptitle(title, parse_math=False)
    return figure


def _draw(
    axes: Axes, image: np.ndarray, grid: Spectrogram, clip: Clip
) -> tuple[float, float, float, float]:
    seconds = image.shape[1] * grid.frame_seconds(clip.rate)
    extent = clip.start, clip.start + seconds, 0.0, (grid.sample_rate or clip.rate) / 2000
    image = shades(image, _MOST_FRAMES_DRAWN)
    axes.imshow(image, cmap="Greys", origin="lower", aspect="auto", extent=extent, vmin=0, vmax=1)
    axes.set(xlabel="Seconds", ylabel="kHz")
    return extent


def short(caption: str) -> str:
    caption = "".join(character if character.isprintable() else " " for character in caption)
    return caption if len(caption) <= _LONGEST_CAPTION else "…" + caption[1 - _LONGEST_CAPTION :]
