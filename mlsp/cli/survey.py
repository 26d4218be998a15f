"""Commands for training a model and scanning recordings with it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import mlsp
from mlsp.cli import options as o
from mlsp.cli.output import say, show_evaluation, show_json, show_table
from mlsp.files import check_outputs

SOME_FILES_SKIPPED = 3
Model = Annotated[Path, Argument(help="A file that mlsp train wrote.", show_default=False)]


class Format(StrEnum):
    csv = "csv"
    raven = "raven"
    audacity = "audacity"


class SiteFrom(StrEnum):
    auto = "auto"
    folder = "folder"
    file_name = "name"


def train(
    data: o.Data,
    output: Annotated[Path, Option("--output", "-o", help="The model file.", show_default=False)],
    recipe: o.Recipe = None,
    features: o.Features = None,
    folds: o.Folds = None,
    group_by: o.GroupBy = o.Grouping.group,
    plugin: o.Plugins = None,
    weights: o.Weights = None,
    window: o.Window = None,
    min_overlap: o.MinOverlap = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Fit and save a model, and report the precision and recall to expect."""
    model = mlsp.train(
        o.load(data, window, min_overlap), output, recipe, features=features, plugins=plugin or (),
        weights=weights, folds=folds, group_by=group_by.value, seed=seed, jobs=jobs,
    )  # fmt: skip
    recipe, scores = model.about["recipe_name"], model.scores
    if as_json:
        about = {"file": output, "recipe": recipe, "window": model.window}
        show_json({**scores, **about, "per_species": model.species})
        return
    show_table(model.species)
    say(
        f"Wrote {output}: recipe {recipe}, {model.sample_rate} Hz, windows of {model.window:.2f} s."
    )
    say(
        f"On audio like this, expect precision {scores['precision']:.2f} and recall "
        f"{scores['recall']:.2f} (micro-AUC {scores['micro_auc']:.3f}). Expect less at new places."
    )


def scan(
    model: Model,
    paths: Annotated[list[Path], Argument(help="Audio files and folders.", show_default=False)],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="A file; for Raven or Audacity, a .txt file or a folder.",
            show_default=False,
        ),
    ],
    form: Annotated[Format, Option("--format", help="The output's format.")] = Format.csv,
    window: Annotated[
        float | None, Option(help="Seconds. Default: the median training clip.")
    ] = None,
    hop: Annotated[float | None, Option(help="Seconds. Default: the window.")] = None,
    min_score: Annotated[
        float | None, Option(help="Use this for every species' threshold. 0 keeps every row.")
    ] = None,
    channel: Annotated[int | None, Option(help="From 1. Default: the mean of all.")] = None,
    site: Annotated[str | None, Option(help="The site of every file.")] = None,
    site_from: Annotated[
        SiteFrom, Option(help="Where else to find a file's site.")
    ] = SiteFrom.auto,
    occupancy: Annotated[
        Path | None, Option(help="Write detections and effort by site and day here.")
    ] = None,
    report: o.Report = None,
    force: o.Force = False,
    plugin: o.Plugins = None,
    weights: o.ManyWeights = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    processes: Annotated[
        bool | None,
        Option(
            "--processes/--threads", help="Default: processes for a long scan.", show_default=False
        ),
    ] = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Find species in recordings of any length.

    The exit status is 3 if any file was skipped.
    """
    if report:
        check_outputs([report, occupancy, None if output.is_dir() else output], [model, *paths])
    result = mlsp.scan(
        model, paths, output, format=form.value, window=window, hop=hop, min_score=min_score,
        channel=channel, site=site, site_from=site_from.value, occupancy=occupancy,
        plugins=plugin or (), weights=weights or (), force=force, keep=False, scheduler=scheduler,
        processes=processes, jobs=jobs,
    )  # fmt: skip
    if report:
        mlsp.write_report(result, report)
    files, hours = len(result.files), result.files["seconds"].sum() / 3600
    if as_json:
        counts = {"rows": result.rows, "files": files, "hours": hours}
        show_json({"file": output, **counts, "skipped": result.skipped})
    else:
        say(f"Wrote {output}: {result.rows:,} rows from {files:,} files, {hours:.2f} hours.")
        if len(result.skipped):
            show_table(result.skipped, "Skipped")
    raise Exit(SOME_FILES_SKIPPED if len(result.skipped) else 0)


def evaluate(
    model: Model,
    data: o.Data,
    window: Annotated[
        float | None,
        Option(help="Seconds in a window cut from Raven or Audacity files. Default: the model's."),
    ] = None,
    min_overlap: o.MinOverlap = None,
    plugin: o.Plugins = None,
    weights: o.ManyWeights = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Score a saved model on newly labelled audio."""
    trained = mlsp.load_model(model, plugins=plugin or (), weights=weights or ())
    dataset = o.load(data, trained.window if window is None else window, min_overlap)
    result = mlsp.evaluate(trained, dataset, jobs=jobs)
    show_evaluation(result, as_json, result.per_species.merge(result.at_thresholds))
