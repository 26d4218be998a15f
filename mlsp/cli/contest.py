"""Commands for measuring recipes, and for judging and hosting contests."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import mlsp
from mlsp._plumbing.files import check_new_folder
from mlsp.cli import options as o
from mlsp.cli.output import say, show_evaluation, show_json, show_leaderboard, show_table


def cv(
    data: o.Data,
    recipe: o.Recipe = None,
    features: o.Features = None,
    folds: o.Folds = None,
    group_by: o.GroupBy = "group",
    oof: Annotated[Path | None, Option(help="Write the out-of-fold predictions here.")] = None,
    export_features: Annotated[
        Path | None, Option(help="Write each fold's feature matrix into this new folder.")
    ] = None,
    report: o.Report = None,
    force: o.Force = False,
    plugin: o.Plugins = None,
    weights: o.Weights = None,
    window: o.Window = None,
    min_overlap: o.MinOverlap = None,
    layout: o.Layout = None,
    metric: o.Metric = None,
    runs: o.Runs = o.RUNS,
    seed: o.Seed = None,
    _scheduler: o.FeatureCluster = None,
    _device: o.Device = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Cross-validate a recipe, and keep the run."""
    from mlsp.contest.run_store import try_to_keep
    from mlsp.data.outputs import PREDICTIONS, check_outputs, report_kind

    dataset = o.load(data, layout, plugin, window, min_overlap, recipe)
    inputs = [*dataset.files(), recipe, weights, *(plugin or ())]
    check_outputs({PREDICTIONS: oof, report_kind("cv"): report}, inputs, force=force)
    if export_features:
        check_new_folder(export_features)
    result = mlsp.cross_validate(
        dataset,
        recipe,
        features=features,
        plugins=plugin or (),
        weights=weights,
        folds=folds,
        metric=metric,
        group_by=group_by,
        seed=seed,
        jobs=jobs,
    )
    about: dict[str, Any] = {
        "recipe": result.recipe.name,
        "folds": result.folds.nunique(),
        "grid_points": result.chosen,
        "run": try_to_keep(result, runs),
    }
    is_mixed = result.is_soundscape.any() and not result.is_soundscape.all()
    if soundscapes := result.on_soundscapes() if is_mixed else None:
        about["on_soundscapes"] = soundscapes.value
    show_evaluation(result, as_json, None, **about)
    if not as_json:
        say(f"Recipe {about['recipe']}, {len(result.truth)} recordings, {about['folds']} folds.")
        if soundscapes:
            say(f"On the labelled soundscapes alone: {soundscapes.headline()}")
        if about["run"]:
            say(f"Kept as run {about['run']} in {runs}.")
    if export_features:
        mlsp.export_features(result, export_features, jobs=jobs)
    if oof:
        result.write_predictions(oof, force=force)
    if report:
        mlsp.write_report(result, report, force=force, jobs=jobs)


def score(
    file: Annotated[Path, Argument(help="A submission.", show_default=False)],
    answers: o.Answers,
    metric: o.Metric = None,
    plugin: o.Plugins = None,
    as_json: o.Json = False,
) -> None:
    """Validate one submission, and score it on the public and private parts together."""
    from mlsp.contest.mlsp2013 import CAVEAT

    result = mlsp.score(file, answers, metric=metric, plugins=plugin or ())
    placing = {"place_2013": result.place_2013, "note": CAVEAT} if result.place_2013 else {}
    show_evaluation(result, as_json, None, **placing)
    if placing and not as_json:
        say(f"That would be place {result.place_2013} among the 81 entries of 2013. {CAVEAT}")


def leaderboard(
    folder: Annotated[Path, Argument(help="A folder of submissions.", show_default=False)],
    answers: o.Answers,
    public: Annotated[bool, Option("--public", help="Show nothing private.")] = False,
    resamples: o.Resamples = 1000,
    report: o.Report = None,
    force: o.Force = False,
    metric: o.Metric = None,
    plugin: o.Plugins = None,
    seed: Annotated[int, Option(help="For the resamples, and for any public third.")] = 0,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Rank a folder of submissions on the public and private parts."""
    board = mlsp.leaderboard(
        folder,
        answers,
        public=public,
        metric=metric,
        plugins=plugin or (),
        resamples=resamples,
        seed=seed,
        jobs=jobs,
    )
    show_leaderboard(board, as_json)
    if report:
        mlsp.write_report(board, report, force=force)


def ablate(
    data: o.Data,
    recipe: o.Recipe = None,
    features: o.Features = None,
    compare: Annotated[
        str | None, Option(metavar="A,B,C", help="Compare these whole recipes, against the first.")
    ] = None,
    folds: o.Folds = None,
    repeats: Annotated[int, Option(help="How many times to draw the folds.")] = 2,
    group_by: o.GroupBy = "group",
    resamples: o.Resamples = 1000,
    write_recipe: Annotated[Path | None, Option(help="Save the best subset as a recipe.")] = None,
    report: o.Report = None,
    force: o.Force = False,
    plugin: o.Plugins = None,
    weights: o.Weights = None,
    window: o.Window = None,
    min_overlap: o.MinOverlap = None,
    layout: o.Layout = None,
    metric: o.Metric = None,
    seed: o.Seed = None,
    _scheduler: o.FeatureCluster = None,
    _device: o.Device = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Measure what each feature set adds, or compare whole recipes."""
    from mlsp.data.outputs import RECIPE, check_outputs, report_kind

    if compare and (recipe or features):
        raise BadParameter("--compare takes whole recipes, so it excludes --recipe and --features.")
    dataset = o.load(data, layout, plugin, window, min_overlap, recipe)
    rivals = [name.strip() for name in (compare or "").split(",") if name.strip()]
    inputs = [*dataset.files(), recipe, weights, *rivals, *(plugin or ())]
    check_outputs({RECIPE: write_recipe, report_kind("ablate"): report}, inputs, force=force)
    shared: dict[str, Any] = {
        "plugins": plugin or (),
        "weights": weights,
        "folds": folds,
        "group_by": group_by,
        "metric": metric,
        "repeats": repeats,
        "resamples": resamples,
        "seed": seed,
        "jobs": jobs,
    }
    if compare:
        result = mlsp.compare_recipes(dataset, rivals, **shared)
    else:
        result = mlsp.ablate(dataset, recipe, features=features, **shared)
    if as_json:
        show_json(
            {
                "metric": result.metric.name,
                "comparisons": result.table,
                "costs": result.costs,
                "per_species": result.per_species,
            }
        )
    else:
        best = result.table["note"] != ""
        marked = result.table.assign(name=result.table["name"] + best.map({True: " *", False: ""}))
        title = (
            f"{result.metric}, and its change from the first row (* {result.table['note'].max()})"
        )
        hidden = {"note", "mean_average_precision"} - {result.metric.name}
        show_table(marked.drop(columns=list(hidden)), title)
        show_table(result.costs, "Cost")
        effects = result.per_species.query("change_low > 0 or change_high < 0")
        largest = effects.sort_values("change", key=abs, ascending=False).head(10)
        if len(largest):
            cause = "under each recipe" if compare else "when a part is left out"
            show_table(largest, f"Largest clear changes in a species' AUC {cause} (all: --json)")
    if write_recipe:
        result.write_best(write_recipe, force=force)
    if report:
        mlsp.write_report(result, report, force=force, jobs=jobs)


def split(
    data: o.Data,
    output: Annotated[
        Path, Option("--output", "-o", help="A new folder to hand out.", show_default=False)
    ],
    answers: Annotated[Path | None, Option(help="Default: OUTPUT-answers.csv, beside it.")] = None,
    train_share: Annotated[float, Option(help="The share that keeps its labels.")] = 0.5,
    public_share: Annotated[
        float, Option(help="The public share of the rest.", show_default="a third")
    ] = 1 / 3,
    group_by: o.GroupBy = "group",
    window: o.Window = None,
    min_overlap: o.MinOverlap = None,
    layout: o.Layout = None,
    plugin: o.Plugins = None,
    seed: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Default: a secret one, which is kept beside the answers."),
    ] = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Turn labelled data into a contest with hidden answers."""
    contest = mlsp.split(
        o.load(data, layout, plugin, window, min_overlap),
        output,
        answers=answers,
        train_share=train_share,
        public_share=public_share,
        group_by=group_by,
        seed=seed,
        jobs=jobs,
    )
    counts = {
        str(part).lower(): n for part, n in contest.assignments["part"].value_counts().items()
    }
    if as_json:
        show_json(
            {
                "folder": contest.folder,
                "answers": contest.answers,
                "record": contest.record,
                **counts,
            }
        )
    else:
        sizes = ", ".join(f"{count} {part}" for part, count in counts.items())
        say(f"Hand out {contest.folder} ({sizes}).")
        say(f"Keep {contest.answers} and {contest.record}, which has the seed, to yourself.")
