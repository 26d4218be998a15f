"""How results show themselves, at a prompt and in a notebook."""

from __future__ import annotations

import html

import pandas as pd

_MOST_ROWS, _MOST_COLUMNS = 30, 14


class Shown:
    """A result that shows as a line of text and some tables."""

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        headline, tables = self._shown()
        return "\n\n".join(
            [
                headline,
                *(
                    table.to_string(max_rows=_MOST_ROWS, max_cols=_MOST_COLUMNS)
                    for table in tables
                    if len(table)
                ),
            ]
        )

    def _repr_html_(self) -> str:
        headline, tables = self._shown()
        most = {name: pd.get_option(f"display.{name}") for name in ("max_rows", "max_columns")}
        # MathJax would read dollar signs in users' names as formulas.
        parts = [f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(headline)}</p>']
        parts += [
            table.to_html(max_rows=most["max_rows"], max_cols=most["max_columns"] or None, border=0)
            for table in tables
            if len(table)
        ]
        return "\n".join([*parts, "</div>"])
