"""Commands for checking detections by ear, and for what follows from the verdicts."""

import contextlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import mlsp
from mlsp._plumbing import choices
from mlsp._plumbing.errors import some
from mlsp.cli import options as o
from mlsp.cli.output import say, show_json, show_table

Table = Annotated[
    Path, Argument(help="A table that scan, search or discover wrote.", show_default=False)
]
Verdicts = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="May be repeated. Default: verdicts.csv beside the table."),
]
MoreVerdicts = Annotated[
    list[Path] | None,
    Argument(metavar="VERDICTS", help="The same as --verdicts.", show_default=False),
]
Record = Annotated[Path | None, Option(help="The scan's record, if it is not beside the table.")]
Day = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="Start narrowed to these days.")]
Score = Annotated[float | None, Option(help="Start narrowed to these scores.")]


def review(
    table: Table,
    verdicts: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The file to add to, then any to read. Default: verdicts.csv."),
    ] = None,
    queue: Annotated[
        choices.Queue | None,
        Option(
            help="To start with: best for species lists, sample to calibrate, teach to retrain."
        ),
    ] = None,
    size: Annotated[
        int | None,
        Option(help="Verdicts to aim at, of each species in a sample, or in all to teach."),
    ] = None,
    species: Annotated[str | None, Option(help="Start narrowed to this species.")] = None,
    site: Annotated[str | None, Option(help="Start narrowed to this site.")] = None,
    first_day: Day = None,
    last_day: Day = None,
    min_score: Score = None,
    max_score: Score = None,
    reviewer: Annotated[str | None, Option(help="The name to log. Default: the user's.")] = None,
    examples: Annotated[
        Path | None, Option(help="Labelled clips to compare with. Default: the model's own.")
    ] = None,
    audio: Annotated[Path | None, Option(help="The folder that the audio has moved to.")] = None,
    channel: Annotated[int | None, Option(help="From 1. Default: the scan's, or all.")] = None,
    record: Record = None,
    port: Annotated[
        int | None, Option(help=f"Default: {choices.REVIEW_PORT}, or any that is free.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Listen to detections in a page on this machine, and mark them right or wrong."""
    page = mlsp.review(
        table,
        verdicts,
        queue=queue,
        size=size,
        species=species,
        site=site,
        first_day=first_day,
        last_day=last_day,
        min_score=min_score,
        max_score=max_score,
        reviewer=reviewer,
        examples=examples,
        audio=audio,
        channel=channel,
        record=record,
        port=port,
        browser=browser,
    )
    with page, contextlib.suppress(KeyboardInterrupt):
        say(f"The page is at {page.url}")
        say(f"Each verdict is saved at once in {page.verdicts}. Stop with Ctrl-C.", flush=True)
        page.wait()


def calibrate(
    table: Table,
    more_verdicts: MoreVerdicts = None,
    verdicts: Verdicts = None,
    precision: Annotated[
        float, Option(help="The share of detections that should be right.")
    ] = choices.WANTED_PRECISION,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The thresholds. Default: TABLE.calibration.csv."),
    ] = None,
    report: Annotated[
        Path | None, Option(help="The page of curves. Default: the output's name, with .html.")
    ] = None,
    record: Record = None,
    force: o.Force = False,
    as_json: o.Json = False,
) -> None:
    """Set each species' threshold for a wanted precision, from verdicts on a sample."""
    from mlsp.data.calibrations import usual_calibration_file

    output = output or usual_calibration_file(table)
    report = report or output.parent / f"{output.stem}.html"
    files = [*(more_verdicts or ()), *(verdicts or ())]
    o.check_report("calibrate", report, [table, *files], [output], force)
    result = mlsp.calibrate(table, files, output, precision=precision, record=record, force=force)
    mlsp.write_report(result, report, force=force)
    if as_json:
        about = {"file": output, "report": report, "precision": precision, "notes": result.notes}
        show_json({**about, "per_species": result.table})
        return
    is_begun = result.table["sampled"] > 0
    if is_begun.any():
        show_table(result.table[is_begun])
    if not is_begun.all():
        say(f"With no sample yet: {some(result.table['species'][~is_begun])}.")
    for line in (result.headline(), *result.notes):
        say(line)
    say(f"Wrote {output}. See the curves in {report}.")


def summarize(
    table: Table,
    more_verdicts: MoreVerdicts = None,
    verdicts: Verdicts = None,
    output: Annotated[
        Path, Option("--output", "-o", help="A folder for the tables and the report.")
    ] = Path("summary"),
    calibration: Annotated[
        Path | None, Option(metavar="FILE", help="Thresholds. Default: any TABLE.calibration.csv.")
    ] = None,
    confirmed_only: Annotated[
        bool, Option("--confirmed-only", help="Count only what was confirmed by ear.")
    ] = False,
    occasion: Annotated[
        int, Option(metavar="DAYS", help="The length of a visit in a detection history.")
    ] = 1,
    record: Record = None,
    force: o.Force = False,
    as_json: o.Json = False,
) -> None:
    """Write species lists, detection histories for R, rates and activity, with a report."""
    report, files = output / "report.html", [*(more_verdicts or ()), *(verdicts or ())]
    o.check_report("summarize", report, [table, *files], [], force)
    result = mlsp.summarize(
        table,
        files,
        output,
        calibration=calibration,
        confirmed_only=confirmed_only,
        occasion=occasion,
        record=record,
        force=force,
    )
    mlsp.write_report(result, report, force=force)
    if as_json:
        about = {"folder": output, "report": report, "notes": result.notes}
        show_json({**about, "species_lists": result.tables["species-lists"]})
        return
    for note in result.notes:
        say(note)
    say(f"Wrote {output}. Start with {report}.")
