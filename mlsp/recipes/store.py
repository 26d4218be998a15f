"""Recipe files: the built-in ones, users' own, and the recipe inside a submission's record."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from mlsp.catalog import load_plugins
from mlsp.data.outputs import RECIPE, replacing
from mlsp.data.text import read_text
from mlsp.errors import MlspError, suggestion
from mlsp.files import PathLike, file_digest
from mlsp.recipes.recipe import Recipe

RECORD_VERSION = 2
RecipeLike = Recipe | PathLike
_BUILT_IN = Path(__file__).with_name("builtin")
_ONLY_ALL_IN_A_SAVED_RECIPE = {"description", "plugins", "grid_metric", "grid_folds", "grid"}
_PATH_KEYS = ("plugins", "file", "weights")


def list_recipes() -> pd.DataFrame:
    """The built-in recipes' names and descriptions."""
    paths = sorted(_BUILT_IN.glob("*.toml"))
    rows = [(path.stem, tomllib.loads(read_text(path))["description"]) for path in paths]
    return pd.DataFrame(rows, columns=["name", "description"])


def recipe_text(recipe: PathLike) -> str:
    """A recipe's file, to copy and edit."""
    return read_text(_find(recipe))


def load_recipe(recipe: RecipeLike, *, plugins: Iterable[PathLike] = ()) -> Recipe:
    """A built-in recipe by name, or one from a TOML file or a submission's record."""
    files = [Path(file) for file in plugins]
    load_plugins(files)
    if not isinstance(recipe, Recipe):
        recipe = _read(_find(recipe))
    return replace(recipe, plugins=tuple(dict.fromkeys([*recipe.plugins, *files])))


def relative_path(path: PathLike, folder: Path) -> str:
    """How a file saved in the folder names another."""
    target, start = Path(path).resolve(), folder.resolve()
    return Path(
        os.path.relpath(target, start) if target.drive == start.drive else target
    ).as_posix()


def portable_spec(recipe: Recipe, folder: Path) -> dict[str, Any]:
    """The recipe's spec, with paths relative to the folder where it will be saved."""
    spec: dict[str, Any] = with_paths(recipe.spec(), lambda path: relative_path(path, folder))
    return spec


def save_recipe(recipe: Recipe, path: PathLike, *, comment: str = "", force: bool = False) -> None:
    """Write a recipe as TOML, with every setting spelt out."""
    header = "".join(f"# {line}\n" for line in comment.splitlines())
    body = tomli_w.dumps(_without_none(portable_spec(recipe, Path(path).parent)))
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
        spec = with_paths(spec, lambda relative: str(path.parent / relative))
        is_saved = spec.keys() >= _ONLY_ALL_IN_A_SAVED_RECIPE
        return replace(Recipe.from_spec(spec, name), source=path, is_saved=is_saved)
    except (tomllib.TOMLDecodeError, json.JSONDecodeError) as error:
        raise MlspError(f"{path}: {error}.") from None
    except MlspError as error:
        raise MlspError(f"{path}{_line_of(str(error), text)}: {error}") from None


def _from_record(record: Any, folder: Path) -> tuple[str, Any]:
    try:
        if record["format_version"] > RECORD_VERSION:
            raise MlspError("The record was written by a newer mlsp. Upgrade mlsp.")
        for file, digest in record["files"].items():
            if file_digest(folder / file) != digest:
                raise MlspError(f"{folder / file} has changed since the record was written.")
        if record["format_version"] == 1:  # Its site priors counted each training row's own label.
            for settings in record["recipe"]["features"].values():
                settings.update({"folds": 0} if settings.get("plugin") == "site-prior" else {})
        return record["recipe_name"], record["recipe"] | {"seed": record["seed"]}
    except (KeyError, TypeError, AttributeError):
        raise MlspError("This is not a submission's record.") from None


def _line_of(message: str, text: str) -> str:
    """The line that holds the name which an error blames, if one is plainly it."""
    cause = re.split(r" Did you mean| Choose from", message)[0]
    blamed = (
        re.findall(r"(?:^|: )([\w.]+)(?: =|:)", cause)[-1:] or re.findall(r"'([^']+)'", cause)[-1:]
    )
    for name in blamed:
        whole_word = re.compile(rf"^[^#]*(?<![\w-]){re.escape(name)}(?![\w-])")
        lines = [n for n, line in enumerate(text.splitlines(), 1) if whole_word.search(line)]
        if len(lines) == 1:
            return f", line {lines[0]}"
    return ""


def with_paths(node: Any, change: Callable[[str], str], is_path: bool = False) -> Any:
    """A spec with each path in it changed."""
    if isinstance(node, dict):
        return {key: with_paths(value, change, key in _PATH_KEYS) for key, value in node.items()}
    if isinstance(node, list):
        return [with_paths(value, change, is_path) for value in node]
    return change(node) if is_path and isinstance(node, str) else node


def _without_none(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _without_none(value) for key, value in node.items() if value is not None}
    return [_without_none(value) for value in node] if isinstance(node, list) else node
