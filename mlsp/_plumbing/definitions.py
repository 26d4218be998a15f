"""Noticing that a notebook has redefined what a user's class calls on."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType

_CONSTANTS = (bool, int, float, str, tuple)


def helpers_key(kind: type) -> int:
    """Changes with the functions and constants that the class's methods use from their module."""
    methods = (inspect.unwrap(v) for v in vars(kind).values() if isinstance(v, FunctionType))
    waiting = [method for method in methods if isinstance(method, FunctionType)]
    found: dict[str, object] = {}
    while waiting:
        function = waiting.pop()
        for name in set(_names(function.__code__)) - found.keys():
            value = function.__globals__.get(name)
            if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
                found[name] = value.__code__, repr(value.__defaults__)
                waiting.append(value)
            elif isinstance(value, _CONSTANTS):
                found[name] = repr(value)
    return hash(frozenset(found.items()))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
