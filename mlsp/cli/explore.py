"""Commands for finding one's way: demo, check, features and recipes."""

import json
import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import mlsp
from mlsp.cli import options as o
from mlsp.cli.output import say, show_json, show_leaderboard, show_table


def demo(
    out: Annotated[Path, Option("--out", "-o", help="Where to put it.")] = Path("mlsp-demo"),
    recordings: Annotated[int, Option(help="The real contest had 645.")] = 200,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Make a synthetic contest, enter it, and show the leaderboard."""
    show_leaderboard(mlsp.demo(out, recordings=recordings, seed=seed or 0, jobs=jobs), as_json)
    if not as_json:
        say(f"Next, try: mlsp cv {out / 'data'} --report cv.html")


def check(
    data: o.Data,
    window: o.Window = None,
    min_overlap: o.MinOverlap = None,
    layout: o.Layout = None,
    plugin: o.Plugins = None,
    jobs: o.Jobs = None,
    as_json: o.Json = False,
) -> None:
    """Summarise a data set and list every problem in it.

    The exit status is 1 if any problem is an error.
    """
    result = mlsp.check(
        data, jobs=jobs, window=window, min_overlap=min_overlap, layout=layout, plugins=plugin or ()
    )
    if as_json:
        show_json(
            {
                "ok": result.ok,
                **result.summary,
                "per_species": result.species,
                "problems": result.problems,
            }
        )
    else:
        if len(result.species):
            show_table(result.species)
        for name, value in result.summary.items():
            if value:
                text = ", ".join(map(str, value)) if isinstance(value, list) else value
                say(f"{name.replace('_', ' '):<18}{text}")
        say("" if len(result.problems) else "\nNo problems found.")
        for severity, message in result.problems.to_numpy():
            say(f"{severity.title()}: {message}")
    raise Exit(0 if result.ok else 1)


def features(plugin: o.Plugins = None, as_json: o.Json = False) -> None:
    """List the feature plugins, with their parameters, needs and sources."""
    catalog = mlsp.list_features(plugin or ())
    if as_json:
        show_json(catalog)
        return
    for row in catalog.to_dict("records"):
        defaults = [
            f"{name}={json.dumps(value['name'] if isinstance(value, dict) else value, default=str)}"
            for name, value in row["parameters"].items()
        ]
        source = f"{row['source']} ({row['defined_in']})" if row["source"] else row["defined_in"]
        lines = [row["description"], f"needs: {', '.join(row['needs']) or 'nothing'}"]
        lines += [f"parameters: {', '.join(defaults) or 'none'}", f"source: {source}"]
        say(row["name"])
        for line in filter(None, lines):
            say(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    "))


def recipes(
    name: Annotated[str | None, Argument(help="Print this recipe.")] = None,
    as_json: o.Json = False,
) -> None:
    """List the built-in recipes, or print one to copy."""
    if name is None:
        (show_json if as_json else show_table)(mlsp.list_recipes())
    elif as_json:
        show_json(mlsp.load_recipe(name).spec())
    else:
        say(mlsp.recipe_text(name).rstrip())
