"""Commands for training a model and scanning recordings with it."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import mlsp
from mlsp._plumbing import choices
from mlsp._plumbing.errors import counted, some
from mlsp.cli import options as o
from mlsp.cli.output import finish, say, show_evaluation, show_json, show_table

if TYPE_CHECKING:
    import pandas as pd

    from mlsp.survey.evaluate import ModelEvaluation

Model = Annotated[
    str,
    Argument(
        help="A file that mlsp train wrote, or a pretrained network: birdnet, or a file or folder.",
        show_default=False,
    ),
]


def train(
    data: Annotated[
        list[Path],
        Argument(help="Data folders in any layout, and files of verdicts.", show_default=False),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file.", show_default=False)],
    recipe: o.Recipe = None,
    features: o.Features = None,
    folds: o.Folds = None,
    group_by: Annotated[
        choices.GroupBy,
        Option(help="What the reported figures hold out. The model stays the same."),
    ] = "group",
    force: o.Force = False,
    plugin: o.Plugins = None,
    weights: o.Weights = None,
    window: o.Window = None,
    min_overlap: o.MinOverlap = None,
    layout: o.Layout = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="For any grid, and for the decisions of submit --model."),
    ] = None,
    seed: o.Seed = None,
    _scheduler: o.FeatureCluster = None,
    _device: o.Device = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Fit and save a model, and report the precision and recall to expect."""
    from mlsp.data.joining import load_together

    def load(source: Path) -> "mlsp.Dataset":
        named = layout if source is data[0] else None
        return o.load(source, named, plugin, window, min_overlap, recipe)

    model = mlsp.train(
        load_together(data, load),
        output,
        recipe,
        features=features,
        plugins=plugin or (),
        weights=weights,
        folds=folds,
        group_by=group_by,
        metric=metric,
        force=force,
        seed=seed,
        jobs=jobs,
    )
    recipe, scores = model.about["recipe_name"], model.scores
    if as_json:
        about = {"file": output, "recipe": recipe, "window": model.window}
        show_json({**scores, **about, "per_species": model.species})
        return
    species = model.species
    show_table(species.mask(species == "").dropna(axis="columns", how="all"))
    if species["lowest_hz"].notna().any():
        say("Audio whose sample rate cannot hold a species' lowest Hz does not survey it.")
    say(f"Wrote {output}: recipe {recipe}, {model.sample_rate} Hz, windows of {model.window:g} s.")
    audio = "At a new site" if group_by == "site" else "On audio like this"
    say(f"{audio}, expect {_rates(scores, '')}.")
    if len(model.sites) < 2:
        say("Expect less at new places. With two or more sites in the data, mlsp says how much.")
    elif group_by != "site" and "new_site_recall" in scores:
        say(f"At a new site, expect {_rates(scores, 'new_site_')}.")
    is_learnt = ~species["species"].isin(model.about["not_learnt"])
    if len(unfound := species["species"][is_learnt & (species["recall"] == 0)]):
        say(f"Never found in held-out clips, so label more of: {some(unfound, 30)}.")
    if model.about["not_learnt"]:
        say(f"Not learnt, and never reported: {some(model.about['not_learnt'], 30)}.")


def _rates(scores: dict[str, float], prefix: str) -> str:
    """The figures that the data could show, with their 95% intervals."""
    parts = [
        f"{name} {scores[key]:.2f} ({scores[f'{key}_low']:.2f} to {scores[f'{key}_high']:.2f})"
        for name in ("precision", "recall")
        if not math.isnan(scores[key := prefix + name])
    ]
    return f"{' and '.join(parts)}, with a micro-AUC of {scores[f'{prefix}micro_auc']:.3f}"


def scan(
    model: Model,
    paths: o.Audio,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="A file; for Raven or Audacity, a .txt file or a folder.",
            show_default=False,
        ),
    ],
    form: Annotated[
        str,
        Option("--format", metavar="NAME", help="csv, raven, audacity, or one from a --plugin."),
    ] = "csv",
    events: Annotated[
        bool,
        Option("--events", help="A row for each call, with its band, in place of each window."),
    ] = False,
    window: Annotated[float | None, Option(help="Seconds. Default: the model's own.")] = None,
    hop: o.Hop = None,
    min_score: Annotated[
        float | None, Option(help="Use this for every species' threshold. 0 keeps every row.")
    ] = None,
    calibration: o.Calibration = None,
    species: Annotated[
        Path | None, Option(help="Look only for those in this file, one on each line.")
    ] = None,
    latitude: Annotated[
        float | None,
        Option(help="Look only for what BirdNET expects here. Default: a deployment's."),
    ] = None,
    longitude: Annotated[float | None, Option(help="Negative in the west.")] = None,
    date: Annotated[
        str | None,
        Option(
            metavar="YYYY-MM-DD", help="For the range. Default: each file's, or the whole year."
        ),
    ] = None,
    min_occurrence: Annotated[
        float | None, Option(help="The range score that a species needs. Default: 0.03.")
    ] = None,
    channel: o.Channel = None,
    site: o.Site = None,
    site_from: o.SiteFrom = "auto",
    deployments: o.Deployments = None,
    timezone: o.Timezone = None,
    occupancy: Annotated[
        Path | None, Option(help="Write detections and effort by site and day here.")
    ] = None,
    report: o.Report = None,
    force: o.Force = False,
    plugin: o.Plugins = None,
    weights: o.ManyWeights = None,
    names: o.Names = None,
    scheduler: o.Scheduler = None,
    processes: o.Processes = None,
    store: o.Store = None,
    _device: o.Device = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Find species in recordings of any length.

    The exit status is 3 if any file was skipped.
    """
    o.check_report("scan", report, [model, species, names, *paths], [output, occupancy], force)
    result = mlsp.scan(
        model,
        paths,
        output,
        format=form,
        events=events,
        window=window,
        hop=hop,
        min_score=min_score,
        calibration=calibration,
        species=species,
        latitude=latitude,
        longitude=longitude,
        date=date,
        min_occurrence=min_occurrence,
        channel=channel,
        site=site,
        site_from=site_from,
        occupancy=occupancy,
        deployments=deployments,
        timezone=timezone,
        plugins=plugin or (),
        weights=weights or (),
        names=names,
        force=force,
        keep=False,
        store=store,
        scheduler=scheduler,
        processes=processes,
        jobs=jobs,
    )
    if report:
        mlsp.write_report(result, report, force=force)
    files, hours = len(result.files), result.files["seconds"].sum() / 3600
    if as_json:
        counts = {"rows": result.rows, "files": files, "hours": hours}
        show_json({"file": output, **counts, "skipped": result.skipped, "kept": result.kept_tables})
    else:
        amount = f"{counted(result.rows, 'row')} from {counted(files, 'file')}, {hours:.2f} hours"
        say(f"Wrote {output}: {amount}.")
    finish(result.skipped, as_json)


def accept(
    paths: Annotated[list[Path], Argument(help="Tables, or folders of them.", show_default=False)],
    plugin: o.Plugins = None,
    as_json: o.Json = False,
) -> None:
    """Mark a scan's Raven or Audacity files as checked and right, so that they count as labels."""
    accepted = mlsp.accept(paths, plugins=plugin or ())
    if as_json:
        show_json({"accepted": accepted})
    else:
        say(f"Marked {len(accepted):,} as checked. Any others were labels already.")


def evaluate(
    model: Model,
    data: Annotated[
        Path, Argument(help="A data folder in any layout, or verdicts.", show_default=False)
    ],
    against: Annotated[
        str | None,
        Option(metavar="MODEL", help="An older one to compare with, on what neither trained on."),
    ] = None,
    events: Annotated[
        bool, Option("--events", help="Also score its calls against the annotated ones.")
    ] = False,
    window: Annotated[
        float | None,
        Option(help="Seconds in a window cut from Raven or Audacity files. Default: the model's."),
    ] = None,
    min_overlap: o.MinOverlap = None,
    plugin: o.Plugins = None,
    weights: o.ManyWeights = None,
    names: o.Names = None,
    layout: o.Layout = None,
    _device: o.Device = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Score a saved model, or a pretrained network, on newly labelled audio."""
    result = mlsp.evaluate(
        model,
        data,
        against=against,
        events=events,
        window=window,
        min_overlap=min_overlap,
        layout=layout,
        plugins=plugin or (),
        weights=weights or (),
        names=names,
        jobs=jobs,
    )
    species = result.per_species.merge(result.at_thresholds)
    if result.calls:
        species = species.merge(result.calls.per_species, how="left")
    call_scores = result.calls.scores if result.calls else {}
    if result.against:
        _show_comparison(result, species, as_json, call_scores)
    else:
        show_evaluation(result, as_json, species, **call_scores)
    if not as_json:
        for name, value in call_scores.items():
            say(f"{name:<24}{value:.4f}")


def _show_comparison(
    result: "ModelEvaluation", species: "pd.DataFrame", as_json: bool, call_scores: dict[str, float]
) -> None:
    assert result.against is not None
    old = result.against.per_species.merge(result.against.at_thresholds)
    if as_json:
        against = {**result.against.scores, "per_species": old}
        extra = {"recordings": len(result.truth), "comparison": result.comparison()}
        show_evaluation(result, True, species, **call_scores, **extra, against=against)
        return
    table = species[["species", "positives"]].assign(
        negatives=result.truth.eq(False).sum().to_numpy()
    )
    for name in ("average_precision", "precision", "recall"):
        table[f"old_{name}"], table[f"new_{name}"] = old[name], species[name]
    show_table(table[table["positives"] + table["negatives"] > 0])
    show_table(result.comparison(), f"On {counted(len(result.truth), 'recording')}:")
