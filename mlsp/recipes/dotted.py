"""Dotted paths into a recipe's spec, as its grid writes them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from mlsp._plumbing.errors import MlspError, suggestion
from mlsp.models.base import Model


def flattened(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """TOML nests ``model.c = [...]`` unless the key is quoted. Both mean the same."""
    for key, values in grid.items():
        if isinstance(values, Mapping):
            yield from flattened(values, f"{prefix}{key}.")
        elif isinstance(values, list) and values:
            yield prefix + key, values
        else:
            raise MlspError(f"grid: {prefix}{key} must be a list of values to try.")


def get(spec: Any, path: str) -> Any:
    """The value at a path, or None."""
    for step in path.split("."):
        spec = _children(spec).get(step)
    return spec


def with_value(spec: Any, path: str, value: Any) -> Any:
    """A copy of the spec with one value changed."""

    def changed(node: Any, steps: list[str]) -> Any:
        if not steps:
            return value
        (step, *rest), children = steps, _children(node)
        if step in children:
            children[step] = changed(children[step], rest)
            return list(children.values()) if isinstance(node, list) else children
        if "native" in children and not rest:  # The model may know it by its library's name.
            return Model.build(node).clone(**{step: value}).spec()
        raise MlspError(f"grid: {path}: there is no {step!r}. {suggestion(step, children)}")

    return changed(spec, path.split("."))


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, list):
        return {str(position): child for position, child in enumerate(node)}
    return dict(node) if isinstance(node, dict) else {}
