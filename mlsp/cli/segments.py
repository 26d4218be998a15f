"""Commands for segmentation and bags."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import mlsp
from mlsp.cli import options as o
from mlsp.cli.output import say, show_json

Segmenter = Annotated[
    str | None,
    Option(
        metavar="NAME_OR_FILE",
        help="forest-2012, forest-2013, median-clipping, gradient, sub-band, canny, "
        "saved (the shipped one), or a file that mlsp segment wrote.",
    ),
]


def segment(
    data: Annotated[
        Path,
        Argument(
            help="An audio file, a folder of audio and masks, or a data set.", show_default=False
        ),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the segmenter here.")
    ] = None,
    segmenter: Segmenter = None,
    recipe: o.Recipe = None,
    draw: Annotated[
        Path | None, Option(help="Write a picture of each recording in this folder.")
    ] = None,
    folds: Annotated[int, Option(help="Parts held out by recording. 0 skips the scoring.")] = 3,
    force: o.Force = False,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Train a segmenter on painted masks, score it against them, and draw its segments."""
    result = mlsp.segment(
        data,
        output,
        recipe,
        segmenter=segmenter,
        folds=folds,
        force=force,
        seed=seed or 0,
        jobs=jobs,
    )
    counts = {"recordings": len(result.items), "segments": len(result.segments)}
    if draw:
        mlsp.draw_segments(result, draw, force=force)
    if as_json:
        show_json({**result.scores, **counts, "segmenter": result.segmenter.spec()})
        return
    for name, value in result.scores.items():
        say(f"{name:<20}{value:.4f}")
    say(f"{counts['segments']:,} segments in {counts['recordings']:,} recordings.")


def bags(
    data: o.Data,
    output: Annotated[Path, Option("--output", "-o", help="A new folder.", show_default=False)],
    segmenter: Segmenter = None,
    recipe: o.Recipe = None,
    window: o.Window = None,
    min_overlap: o.MinOverlap = None,
    layout: o.Layout = None,
    plugin: o.Plugins = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Write segment features, rectangles and histograms, as a data set of bags."""
    dataset = o.load(data, layout, plugin, window, min_overlap, recipe)
    segments = mlsp.make_bags(dataset, output, recipe, segmenter=segmenter, seed=seed, jobs=jobs)
    total, empty = len(dataset.items), len(dataset.items) - segments["id"].nunique()
    if as_json:
        show_json({"folder": output, "bags": total, "empty_bags": empty, "segments": len(segments)})
    else:
        say(f"Wrote {output}: {len(segments):,} segments in {total:,} bags, {empty:,} empty.")


def instances(
    data: Annotated[Path, Argument(help="A data folder of stored bags.", show_default=False)],
    output: Annotated[Path, Option("--output", "-o", help="A CSV file.", show_default=False)],
    folds: o.Folds = None,
    group_by: o.GroupBy = "group",
    force: o.Force = False,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Say which species each segment of each bag is, from the bags' labels alone."""
    result = mlsp.label_instances(
        data, output, folds=folds, group_by=group_by, force=force, seed=seed or 0, jobs=jobs
    )
    if as_json:
        show_json({**result.scores, "file": output, "segments": len(result.table)})
        return
    for name, value in result.scores.items():
        say(f"{name:<20}{value:.4f}")
    say(f"Wrote {output}: {len(result.table):,} segments.")
