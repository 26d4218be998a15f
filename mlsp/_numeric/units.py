"""Rows that belong together."""

import numpy as np


def rows_by_unit(units: np.ndarray) -> list[np.ndarray]:
    """The rows of each unit."""
    order = np.argsort(units, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(units[order])) + 1)
