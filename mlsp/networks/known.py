"""The networks of ``known.toml``."""

from __future__ import annotations

import functools
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mlsp._plumbing.files import file_digest, stamp
from mlsp.networks.description import Description


class Download(BaseModel):
    """A file, or a zip archive of several."""

    url: str
    size: int
    sha256: str | None = None


class KnownFile(BaseModel):
    """One export of a network, with any changes to its description."""

    name: str
    size: int
    sha256: str | None = None
    description: dict[str, Any] = {}

    def is_at(self, path: Path) -> bool:
        return stamp(path)[0] == self.size and self.sha256 in (None, file_digest(path))


class Known(BaseModel):
    """A network. Its name stands for the first of its ``files``."""

    name: str
    title: str
    aliases: list[str]
    makers: str
    licence: str
    description: dict[str, Any]
    downloads: list[Download]
    files: list[KnownFile]
    names: list[str]
    ranges: list[str] = []

    def credit(self) -> str:
        return f"{self.title} is by {self.makers}. Its licence is {self.licence}"

    def described(self, file: KnownFile) -> Description:
        return Description(**self.description | file.description)


@functools.cache
def known_networks() -> list[Known]:
    tables = tomllib.loads(Path(__file__).with_name("known.toml").read_text("utf-8"))
    return [Known(name=name, **table) for name, table in tables.items()]


def network_names() -> list[str]:
    return [name for known in known_networks() for name in (*known.aliases, known.name)]


def by_name(name: str) -> Known | None:
    """In any letter case."""
    matching = (k for k in known_networks() if name.lower() in (k.name, *k.aliases))
    return next(matching, None)


def by_content(path: Path) -> tuple[Known, KnownFile] | None:
    """Which known file this is, whatever it is called."""
    matching = ((k, file) for k in known_networks() for file in k.files if file.is_at(path))
    return next(matching, None)
