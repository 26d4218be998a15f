"""Recipe files: the built-in ones, users' own, and the recipe inside a submission's record."""

import json
import os
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from mlsp._plumbing.errors import MlspError, suggestion
from mlsp._plumbing.files import PathLike, file_digest
from mlsp._plumbing.plugin_files import load_plugin_files
from mlsp._plumbing.state import FORMAT_VERSION, migrated
from mlsp.data.outputs import RECIPE, replacing
from mlsp.data.text import blamed_line, read_text
from mlsp.recipes import migrations
from mlsp.recipes.recipe import Recipe

RecipeLike = Recipe | PathLike
_BUILT_IN = Path(__file__).with_name("builtin")
_ONLY_ALL_IN_A_SAVED_RECIPE = {"description", "plugins", "grid_metric", "grid_folds", "grid"}


def list_recipes() -> pd.DataFrame:
    """List the built-in recipes.

    Returns
    -------
    pandas.DataFrame
        Each one's ``name`` and ``description``.

    Examples
    --------
    >>> "beluga" in list(mlsp.list_recipes()["name"])
    True
    """
    paths = sorted(_BUILT_IN.glob("*.toml"))
    rows = [(path.stem, tomllib.loads(read_text(path))["description"]) for path in paths]
    return pd.DataFrame(rows, columns=["name", "description"])


def recipe_text(recipe: PathLike) -> str:
    """Get a recipe's file, to copy and edit.

    Parameters
    ----------
    recipe : str or path
        The name of a built-in recipe, or a file.

    Returns
    -------
    str
        Its TOML, with its comments.

    Examples
    --------
    >>> mlsp.recipe_text("frequency-order").splitlines()[-1]
    'model = "frequency-order"'
    """
    return read_text(_find(recipe))


def load_recipe(recipe: RecipeLike, *, plugins: Iterable[PathLike] = ()) -> Recipe:
    """Read and check a recipe.

    Parameters
    ----------
    recipe : str, path or Recipe
        The name of a built-in recipe, a TOML file, or a submission's record.
    plugins : paths
        Python files that define any of its parts, besides those that it names itself.

    Returns
    -------
    Recipe

    Examples
    --------
    >>> list(mlsp.load_recipe("baseline").features)
    ['segment-histogram']
    """
    files = load_plugin_files(plugins)
    if not isinstance(recipe, Recipe):
        recipe = _read(_find(recipe))
    return replace(recipe, plugins=tuple(dict.fromkeys([*recipe.plugins, *files])))


def relative_path(path: PathLike, folder: Path) -> str:
    """How a file saved in the folder names another."""
    target, start = Path(path).resolve(), folder.resolve()
    return Path(
        os.path.relpath(target, start) if target.drive == start.drive else target
    ).as_posix()


def portable_spec(recipe: Recipe, name_of: Callable[[str], str]) -> dict[str, Any]:
    """The recipe's spec, with each path as a saved file should name it."""
    plugins = [name_of(str(file)) for file in recipe.plugins]
    return recipe.with_files(name_of).spec() | {"plugins": plugins}


def save_recipe(recipe: Recipe, path: PathLike, *, comment: str = "", force: bool = False) -> None:
    """Write a recipe as TOML, with every setting spelt out.

    Parameters
    ----------
    recipe : Recipe
        As from ``load_recipe``, or the ``recipe`` of a result.
    path : path
        The file to write. Other files are named relative to it.
    comment : str
        Text for the top of the file.
    force : bool
        Replace a file that mlsp did not write.

    Returns
    -------
    None

    Examples
    --------
    >>> mlsp.save_recipe(mlsp.load_recipe("baseline"), "mine.toml")
    >>> mlsp.load_recipe("mine.toml").model.trees
    200
    """
    if cause := recipe.model.why_unsaveable():
        raise MlspError(cause)
    header = "".join(f"# {line}\n" for line in comment.splitlines())
    spec = portable_spec(recipe, lambda file: relative_path(file, Path(path).parent))
    body = tomli_w.dumps({"format_version": FORMAT_VERSION} | _without_none(spec))
    with replacing(RECIPE, path, force=force) as partial:
        partial.write_bytes((header + body).encode(errors="backslashreplace"))


def _find(recipe: PathLike) -> Path:
    names = [path.stem for path in sorted(_BUILT_IN.glob("*.toml"))]
    if str(recipe).lower() in names:
        return _BUILT_IN / f"{str(recipe).lower()}.toml"
    if os.path.isfile(recipe):
        return Path(recipe)
    raise MlspError(
        f"{recipe} is neither a file nor a built-in recipe. {suggestion(str(recipe), names)}"
    )


def _read(path: Path) -> Recipe:
    text, name = read_text(path), path.stem
    try:
        if path.suffix.lower() == ".json":
            name, spec = _from_record(json.loads(text), path.parent)
        else:
            spec = tomllib.loads(text)
        is_saved = spec.keys() >= _ONLY_ALL_IN_A_SAVED_RECIPE
        if is_saved and path.suffix.lower() != ".json":
            # Recipe files state their version from 3. In 1 and 2 they were alike.
            spec = _up_to_date(spec, spec.pop("format_version", 2), "recipe")
        spec.pop("format_version", None)
        if isinstance(files := spec.get("plugins"), list):
            spec["plugins"] = [str(path.parent / str(file)) for file in files]
        recipe = Recipe.from_spec(spec, name).with_files(lambda file: str(path.parent / file))
        return replace(recipe, path=path, is_saved=is_saved)
    except (tomllib.TOMLDecodeError, json.JSONDecodeError) as error:
        raise MlspError(f"{path}: {error}.") from None
    except MlspError as error:
        raise MlspError(f"{path}{blamed_line(str(error), text)}: {error}") from None


def _up_to_date(spec: dict[str, Any], version: Any, kind: str) -> dict[str, Any]:
    if not isinstance(version, int):
        raise MlspError("format_version: it must be a whole number.")
    if version > FORMAT_VERSION:
        raise MlspError(f"The {kind} was written by a newer mlsp. Upgrade mlsp.")
    return dict(migrated(spec, version, migrations.RECIPE))


def _from_record(record: Any, folder: Path) -> tuple[str, Any]:
    try:
        spec = _up_to_date(record.get("recipe", {}), record["format_version"], "record")
        for file, digest in record["files"].items():
            # A network that has moved is looked for by its digest, which the recipe has.
            has_moved = not os.path.exists(folder / file) and digest in json.dumps(spec)
            if not has_moved and file_digest(folder / file) != digest:
                raise MlspError(f"{folder / file} has changed since the record was written.")
        return record["recipe_name"], spec | {"seed": record["seed"]}
    except (KeyError, TypeError, AttributeError):
        raise MlspError("This is not a submission's record.") from None


def _without_none(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _without_none(value) for key, value in node.items() if value is not None}
    return [_without_none(value) for value in node] if isinstance(node, list) else node
