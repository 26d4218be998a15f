"""The command line. Each command is a thin call of a public function, imported only when run."""

import atexit
import gc
import inspect
import logging
import sys
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import mlsp
from mlsp._plumbing.errors import MlspError
from mlsp.cli import checking, contest, entries, explore, finding, segments, survey
from mlsp.cli.examples import examples_of
from mlsp.cli.output import printable

_SECTIONS = {
    "Start": (explore.demo, explore.check, explore.features, explore.recipes),
    "Contests": (
        contest.cv,
        entries.submit,
        entries.runs,
        contest.score,
        entries.blend,
        contest.leaderboard,
        contest.ablate,
        contest.split,
    ),
    "Segments": (segments.segment, segments.bags, segments.instances),
    "Surveys": (survey.train, survey.scan, survey.accept, survey.evaluate),
    "Checking by ear": (checking.review, checking.calibrate, checking.summarize),
    "Without labels": (finding.search, finding.discover),
}


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(each.__name__, _summary(each)) for each in commands])


def _summary(command: Callable[..., None]) -> str:
    return (command.__doc__ or "").partition("\n")[0]


# Plain help, as boxes leave an option's text a quarter of a narrow terminal.
app = typer.Typer(
    cls=_InSections,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in chain(*_SECTIONS.values()):
    _help = f"{inspect.getdoc(_command)}\n\n{examples_of(_command.__name__)}"
    app.command(help=_help)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mlsp {mlsp.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Tell which bird species are in field recordings.

    Give any command --help for its options and an example.
    """


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr, flush=True)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends in a message and status 1, never a traceback."""
    if arguments is None:
        # Importing makes many objects and no garbage. Sweeping them costs a sixth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    log, handler = logging.getLogger("mlsp"), _ToStandardError()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    if hasattr(sys.stdout, "reconfigure"):  # Windows' code pages cannot hold every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="mlsp")
    except (MlspError, OSError, MemoryError) as error:
        print(f"Error: {printable(str(error) or 'out of memory')}", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
