"""The catalog of feature plugins."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from mlsp._plumbing.component import Component
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.plugin_files import load_plugin_files, plugin_file
from mlsp.plugin.base import Plugin


def list_features(plugins: Iterable[PathLike] = ()) -> pd.DataFrame:
    """List every feature plugin.

    Parameters
    ----------
    plugins : paths
        Python files of your own plugins, to list as well.

    Returns
    -------
    pandas.DataFrame
        A row for each: ``name``, ``description``, ``parameters`` with their defaults, what it
        ``needs`` of the data, the ``source`` of its method, and where it is ``defined_in``.

    Examples
    --------
    >>> mlsp.list_features().set_index("name").loc["mfcc", "parameters"]
    {'coefficients': 20}
    """
    load_plugin_files(plugins)
    rows = []
    for name, plugin in sorted(Plugin.registered().items()):
        defaults = {key: getattr(plugin, key, "(required)") for key in plugin.parameter_types()}
        rows.append(
            {
                "name": name,
                "description": plugin.summary(),
                "parameters": {
                    key: value.spec() if isinstance(value, Component) else value
                    for key, value in defaults.items()
                },
                "needs": list(plugin.needs),
                "source": plugin.source,
                "defined_in": str(plugin_file(plugin) or plugin.__module__),
            }
        )
    return pd.DataFrame(rows)


def make_plugin(name: str, /, **parameters: Any) -> Plugin:
    """Make a plugin of the catalog, for ``features=`` or for a scikit-learn pipeline.

    Parameters
    ----------
    name : str
        As ``list_features`` gives it.
    **parameters
        Any of its parameters, and ``input_rate``: the rate in Hz of bare arrays of samples.

    Returns
    -------
    Plugin
        Not yet fitted.

    Examples
    --------
    >>> clips = np.random.default_rng(0).normal(size=(4, 16_000))
    >>> mlsp.make_plugin("mfcc", coefficients=5, input_rate=16_000).fit_transform(clips).shape
    (4, 20)
    """
    return Plugin.named(name, parameters)
