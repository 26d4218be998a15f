"""Commands that need no labels: search by example, and discovery."""

from itertools import takewhile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import mlsp
from mlsp._plumbing import choices
from mlsp.cli import options as o
from mlsp.cli.output import finish, say, show_json, show_table

Weights = Annotated[
    str | None,
    Option(metavar="NETWORK", help="Compare windows by a pretrained network, such as birdnet."),
]


def search(
    examples: Annotated[
        Path,
        Argument(
            help="A clip, a folder of clips, a folder for each sound, or a table of boxes.",
            show_default=False,
        ),
    ],
    paths: o.Audio,
    output: Annotated[Path, Option("--output", "-o", help="A CSV file.", show_default=False)],
    more: Annotated[
        list[Path] | None,
        Option("--example", metavar="PATH", help="More examples. May be repeated."),
    ] = None,
    top: Annotated[
        int, Option(help="Windows to keep for each sound. 0 keeps all.")
    ] = choices.SEARCH_TOP,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Look only for this one of the examples. May be repeated."),
    ] = None,
    verdicts: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="From mlsp review, or a result with a Valid column. May be repeated.",
        ),
    ] = None,
    weights: Weights = None,
    window: Annotated[float | None, Option(help="Seconds. Default: 5, or the network's.")] = None,
    hop: o.Hop = None,
    channel: o.Channel = None,
    site: o.Site = None,
    site_from: o.SiteFrom = "auto",
    deployments: o.Deployments = None,
    timezone: o.Timezone = None,
    report: o.Report = None,
    force: o.Force = False,
    scheduler: o.Scheduler = None,
    processes: o.Processes = None,
    store: o.Store = None,
    _device: o.Device = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Rank windows by their likeness to a few examples. No model is needed.

    The exit status is 3 if any file was skipped.
    """
    o.check_report("search", report, [examples, *paths], [output], force)
    siblings = _from_one_wildcard(examples, paths)
    result = mlsp.search(
        [examples, *siblings, *(more or ())],
        paths[len(siblings) :],
        output,
        top=top,
        only=only or (),
        verdicts=verdicts or (),
        weights=weights,
        window=window,
        hop=hop,
        channel=channel,
        site=site,
        site_from=site_from,
        deployments=deployments,
        timezone=timezone,
        force=force,
        store=store,
        scheduler=scheduler,
        processes=processes,
        jobs=jobs,
    )
    if report:
        mlsp.write_report(result, report, force=force, jobs=jobs)
    if as_json:
        counts = {"rows": len(result.matches), "files": result.files, "hours": result.hours}
        show_json({"file": output, **counts, "skipped": result.skipped})
    else:
        say(f"Wrote {output}: {result.amount()}.")
    finish(result.skipped, as_json)


def _from_one_wildcard(first: Path, paths: list[Path]) -> list[Path]:
    """The rest of the examples in ``search clips/*.wav season/``: its like that follow it."""

    def is_alike(path: Path) -> bool:
        return path.is_file() and (path.parent, path.suffix) == (first.parent, first.suffix)

    siblings = list(takewhile(is_alike, paths))
    return siblings if len(siblings) < len(paths) else []


def discover(
    paths: o.Audio,
    model: Annotated[
        str | None,
        Option(metavar="FILE", help="Leave out the calls of this model or pretrained network."),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="A CSV file of each group's sounds.")
    ] = Path("discovered.csv"),
    report: Annotated[
        Path | None, Option(help="The page to write. Default: the output's name, with .html.")
    ] = None,
    clips: Annotated[
        Path | None, Option(help="A new folder, for a folder of clips of each group.")
    ] = None,
    top: Annotated[int, Option(help="Groups to keep. 0 keeps all.")] = choices.DISCOVERED_GROUPS,
    weights: Weights = None,
    plugin: o.Plugins = None,
    channel: o.Channel = None,
    site: o.Site = None,
    site_from: o.SiteFrom = "auto",
    deployments: o.Deployments = None,
    timezone: o.Timezone = None,
    force: o.Force = False,
    scheduler: o.Scheduler = None,
    processes: o.Processes = None,
    store: o.Store = None,
    seed: o.Seed = None,
    _device: o.Device = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Group the sounds that a model does not explain, or all sounds, and report each group.

    The exit status is 3 if any file was skipped.
    """
    report = report or output.parent / f"{output.stem}.html"
    o.check_report("discover", report, [model, *paths], [output, clips], force)
    if clips:
        from mlsp.survey.group_clips import check_clips_folder

        check_clips_folder(clips, paths)
    result = mlsp.discover(
        paths,
        output,
        model=model,
        top=top,
        weights=weights,
        plugins=plugin or (),
        channel=channel,
        site=site,
        site_from=site_from,
        deployments=deployments,
        timezone=timezone,
        force=force,
        store=store,
        scheduler=scheduler,
        processes=processes,
        seed=seed or 0,
        jobs=jobs,
    )
    mlsp.write_report(result, report, force=force, jobs=jobs)
    if clips:  # Last, as the same command could not be run again over them.
        result.write_clips(clips)
    if as_json:
        counts = {"files": result.files, "hours": result.hours, "explained": result.explained}
        tables = {"groups": result.groups, "skipped": result.skipped}
        show_json({"file": output, "report": report, **counts, **tables})
    else:
        if len(result.groups):
            show_table(result.groups)
        for note in result.notes():
            say(note)
        say(f"Wrote {output}: {result.amount()}. See and hear them in {report}.")
    finish(result.skipped, as_json)
