"""Options that mean the same in every command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

import mlsp
from mlsp._plumbing import choices

if TYPE_CHECKING:
    from mlsp.data.dataset import Dataset


Data = Annotated[Path, Argument(help="A data folder, in any layout.", show_default=False)]
Recipe = Annotated[
    str | None,
    Option(
        "--recipe",
        metavar="NAME_OR_FILE",
        help="A built-in recipe, a TOML file or a submission's record. Default: by the data.",
    ),
]
Features = Annotated[
    str | None, Option("--features", metavar="A,B,C", help="Use these feature sets instead.")
]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        metavar="FILE",
        help="A Python file of your plugins, layouts or metrics. May be repeated.",
    ),
]
Weights = Annotated[
    str | None,
    Option(
        "--weights", metavar="NETWORK", help="A pretrained network: birdnet, or a file or folder."
    ),
]
ManyWeights = Annotated[
    list[str] | None,
    Option("--weights", metavar="NETWORK", help="The model's network, if this machine lacks it."),
]
Names = Annotated[
    Path | None, Option("--names", help="A list of a network's classes, if none comes with it.")
]
Seed = Annotated[
    int | None, Option("--seed", metavar="N", min=0, help="Default: the recipe's, or 0.")
]
Jobs = Annotated[int | None, Option("--jobs", help="Workers. Default: every core.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force = Annotated[
    bool, Option("--force", help="Replace a file that is in the way. Never audio or labels.")
]
Report = Annotated[Path | None, Option("--report", help="Also write a self-contained HTML page.")]
Answers = Annotated[Path, Option("--answers", help="A perfect submission.", show_default=False)]
Resamples = Annotated[int, Option("--resamples", help="Bootstrap resamples.")]
Layout = Annotated[
    str | None, Option("--layout", metavar="NAME", help="The data's layout. Default: as it looks.")
]
Metric = Annotated[
    str | None,
    Option(
        "--metric",
        metavar="NAME",
        help="What to rank by and give intervals for. Default: the layout's, or micro_auc.",
    ),
]
Runs = Annotated[
    Path, Option("--runs", envvar=choices.RUNS_VARIABLE, help="The folder that runs are kept in.")
]
RUNS = Path(choices.RUNS_FOLDER)
Folds = Annotated[
    int | None, Option("--folds", help="Make this many folds. Default: the data's own, or 5.")
]
GroupBy = Annotated[
    choices.GroupBy, Option("--group-by", help="What must stay on one side of a split.")
]
Window = Annotated[
    float | None,
    Option("--window", help="Seconds in a window cut from Raven or Audacity files. Default: 5."),
]
MinOverlap = Annotated[
    float | None,
    Option(
        "--min-overlap",
        help="How much of a box, or of a shorter window, must overlap to label it. Default: 0.5.",
    ),
]
Audio = Annotated[list[Path], Argument(help="Audio files and folders.", show_default=False)]
Hop = Annotated[float | None, Option(help="Seconds. Default: the window.")]
Channel = Annotated[int | None, Option(help="From 1. Default: all, mixed.")]
Site = Annotated[str | None, Option(help="The site of every file.")]
SiteFrom = Annotated[choices.SiteFrom, Option(help="Where else to find a file's site.")]
Deployments = Annotated[
    Path | None,
    Option(
        help="A table of any of: recorder, folder, site, latitude, longitude, timezone, start, end."
    ),
]
Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="For local days, such as Europe/Paris or UTC-5.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


def _join_cluster(context: Context, address: str | None) -> None:
    if address:
        context.with_resource(mlsp.use_cluster(address))


def _take_device(context: Context, device: str | None) -> None:
    if device:
        context.with_resource(mlsp.use_device(device))


# These two hold for the whole command, which need not pass them on.
FeatureCluster = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        callback=_join_cluster,
        help="Extract features on this Dask scheduler's workers.",
    ),
]
Device = Annotated[
    str | None,
    Option(
        "--device",
        metavar="NAME",
        callback=_take_device,
        help="cpu or cuda, for the cnn model and ONNX networks. Default: cpu.",
    ),
]
Processes = Annotated[
    bool | None,
    Option("--processes/--threads", help="Default: processes for much audio.", show_default=False),
]
Calibration = Annotated[
    Path | None, Option(metavar="FILE", help="Use the thresholds that mlsp calibrate wrote.")
]
Store = Annotated[
    Path | None, Option(help="Where results are kept for later. Default: beside the cache.")
]


def check_report(
    command: str,
    report: Path | None,
    inputs: list[str | Path | None],
    others: list[Path | None],
    force: bool,
) -> None:
    """Refuse a report that could not be written, before the long work that it is of."""
    if report:
        from mlsp.data.outputs import check_distinct, check_outputs, report_kind

        check_outputs({report_kind(command): report}, inputs, force=force)
        check_distinct(report, *others)


def load(
    data: Path,
    layout: str | None,
    plugins: list[Path] | None,
    window: float | None = None,
    min_overlap: float | None = None,
    recipe: str | None = None,
) -> "Dataset":
    """The data set that a command names. Its recipe may name the file of its layout."""
    if recipe:
        mlsp.load_recipe(recipe, plugins=plugins or ())
    return mlsp.load_dataset(
        data, window=window, min_overlap=min_overlap, layout=layout, plugins=plugins or ()
    )
