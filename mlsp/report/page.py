"""The parts of a page, and rendering one. Jinja escapes all text."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd

from mlsp.report.tables import cells


@dataclass(frozen=True)
class Card:
    """An example. Pictures and audio are data URIs, and ``strip`` pairs pictures with captions."""

    title: str
    text: str = ""
    figure: str = ""
    audio: str = ""
    strip: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True, eq=False)
class Section:
    """A heading, and any of a sentence, a figure, a table and cards."""

    title: str
    text: str = ""
    figure: str = ""
    table: pd.DataFrame | None = None
    cards: Sequence[Card] = ()


Page = tuple[str, list[str], list[Section]]  # A title, notes, and the rest.


def render_page(title: str, notes: list[str], sections: list[Section]) -> str:
    """One file that needs no other, and runs no script."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    environment.filters["cells"] = cells
    template = environment.get_template("page.html")
    return template.render(title=title, notes=notes, sections=sections)
