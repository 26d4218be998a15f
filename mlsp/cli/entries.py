"""Commands for a competitor's loop: submit, compare, blend."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import mlsp
from mlsp._plumbing import choices
from mlsp.cli import options as o
from mlsp.cli.output import say, show_json, show_table


def submit(
    data: o.Data,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: a new file in submissions/.")
    ] = None,
    recipe: o.Recipe = None,
    features: o.Features = None,
    model: Annotated[
        str | None,
        Option(metavar="FILE", help="Predict with what mlsp train saved, or birdnet. No training."),
    ] = None,
    like: Annotated[
        Path | None, Option(help="Follow this sample submission. Default: the data's own.")
    ] = None,
    wide: Annotated[bool, Option("--wide", help="One column per species, for any layout.")] = False,
    metric: o.Metric = None,
    no_cv: Annotated[
        bool, Option("--no-cv", help="Keep no run, and cross-validate only to tune thresholds.")
    ] = False,
    runs: o.Runs = o.RUNS,
    force: o.Force = False,
    plugin: o.Plugins = None,
    weights: o.Weights = None,
    layout: o.Layout = None,
    seed: o.Seed = None,
    _scheduler: o.FeatureCluster = None,
    _device: o.Device = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Fit on the labelled recordings, predict the hidden ones, and write a submission."""
    if output is None:
        output = Path("submissions")
        output.mkdir(exist_ok=True)
    entry = mlsp.submit(
        data,
        output,
        recipe,
        model=model,
        features=features,
        plugins=plugin or (),
        weights=weights,
        like=like,
        wide=wide,
        metric=metric,
        runs=None if no_cv else runs,
        layout=layout,
        force=force,
        seed=seed,
        jobs=jobs,
    )
    rows, validation = len(entry.table), entry.validation
    if as_json:
        about: dict[str, Any] = {"file": entry.path, "rows": rows}
        about |= {"recordings": len(entry.predictions), "recipe": entry.name, "run": entry.run}
        if validation:
            about |= {"metric": validation.metric.name, validation.metric.name: validation.value}
        show_json(about)
        return
    maker = "recipe" if entry.recipe else "model"
    say(f"Wrote {entry.path}: {rows:,} rows, by the {maker} {entry.name}.")
    if validation:
        kept = f" Kept as run {entry.run} in {runs}." if entry.run else ""
        is_raw = entry.thresholds is not None and not validation.metric.needs_decisions
        when = ", before thresholds" if is_raw else ""
        say(f"Cross-validated{when}: {validation.headline()}{kept}")


def runs(
    names: Annotated[
        list[str] | None,
        Argument(metavar="RUNS", help="Numbers or submissions to compare with the first."),
    ] = None,
    metric: o.Metric = None,
    runs: o.Runs = o.RUNS,
    plugin: o.Plugins = None,
    as_json: o.Json = False,
) -> None:
    """List past runs by their cross-validated score, or compare some."""
    if names:
        table = mlsp.compare_runs(names, runs, metric=metric, plugins=plugin or ())
    else:
        table = mlsp.runs(runs, metric=metric, plugins=plugin or ())
    if as_json:
        show_json({"metric": table["metric"].iloc[0], "runs": table})
    else:
        show_table(table, "Changes are from the first, with 95% paired intervals" if names else "")


def blend(
    files: Annotated[
        list[Path], Argument(help="Submissions of the same recordings.", show_default=False)
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write. --fit needs none.")
    ] = None,
    weight: Annotated[
        list[float] | None, Option(metavar="SHARE", help="Repeat it for each file, in order.")
    ] = None,
    fit: Annotated[
        bool, Option("--fit", help="Choose the weights on the runs' out-of-fold predictions.")
    ] = False,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="What to fit for. Default: the first run's.")
    ] = None,
    space: Annotated[
        choices.Space, Option(help="Average the scores, or their logarithms.")
    ] = "linear",
    runs: o.Runs = o.RUNS,
    force: o.Force = False,
    plugin: o.Plugins = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Blend several submission files into one."""
    fit = fit or bool(metric)
    if fit and weight:
        raise BadParameter("--fit and --metric choose the weights, so they exclude --weight.")
    if not (fit or output):
        raise BadParameter("Name the file to write with --output.")
    about: dict[str, Any] = {}
    fitted = None
    if fit:
        fitted = mlsp.fit_blend(
            files, runs, space=space, metric=metric, plugins=plugin or (), jobs=jobs
        )
        name, held_out = fitted.metric.name, fitted.held_out
        about = {"metric": name, name: held_out.value, f"{name}_interval": held_out.interval}
        about |= {"weights": fitted.weights, "parts": fitted.table}
        if not as_json:
            show_table(fitted.table, f"{fitted.metric}, and its change from the best part")
            say("The blend is scored on folds that did not choose its weights.")
    if output:
        table = mlsp.blend(files, output, weights=fitted or weight, space=space, force=force)
        about |= {"file": output, "rows": len(table)}
    if as_json:
        show_json(about)
    elif output:
        say(f"Wrote {output}: {about['rows']:,} rows.")
