"""What makes a plugin a scikit-learn transformer."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp.plugin.recording import Recording

_NESTING = "__"


class Transformer(Component):
    """Inside a recipe, ``fit`` and ``transform`` get Recordings, and run as they are written.

    Given anything else, such as paths, they first go through an extractor of their own, which
    makes the Recordings and calls them again. So a plugin's author writes only the first form.
    """

    # Not a parameter of the features: no recipe holds it, and no cache key.
    input_rate = None
    _extractor: Any = None
    _output = "default"

    def __init_subclass__(cls) -> None:
        for name, opened in (("fit", _fit_on_anything), ("transform", _transform_anything)):
            if name in vars(cls):
                setattr(cls, name, opened(vars(cls)[name]))
        super().__init_subclass__()

    def __init__(self, **parameters: Any) -> None:
        self.input_rate = parameters.pop("input_rate", None)
        super().__init__(**parameters)

    def columns(self) -> list[str]:
        """The name of each column. Called after ``fit``."""
        raise NotImplementedError(f"{type(self).__name__} has no columns method")

    def fit_transform(self, recordings: Any, labels: Any = None) -> np.ndarray | pd.DataFrame:
        """Fit, and give the training rows' features, in which no row sees its own label."""
        return self._as_output(self._fit_alone(recordings, labels), recordings)

    def fitted_extractor(self) -> Any:
        """What runs a plugin that was fitted outside a recipe."""
        if self._extractor is None:
            raise MlspError(f"The features {self.name!r} are not fitted yet. Call fit first.")
        return self._extractor

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """``columns``, as scikit-learn takes them."""
        self.fitted_extractor()
        return np.array([str(column) for column in self.columns()], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. If ``deep``, also those of its parts, as in ``front_end__step``."""
        parameters = _flattened(self) if deep else self.parameter_values()
        return {"input_rate": self.input_rate} | parameters

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters, and forget what was learned."""
        kept = self._kept()
        kept["input_rate"] = parameters.pop("input_rate", self.input_rate)
        self.__dict__ = vars(_with_nested(self, parameters)) | kept
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """With ``"pandas"``, give features as a DataFrame."""
        if transform not in (None, "default", "pandas"):
            raise MlspError(f"A plugin's output is default or pandas, not {transform!r}.")
        self._output = transform or self._output
        return self

    def __sklearn_clone__(self) -> Self:
        twin = self.clone()
        vars(twin).update(self._kept())
        return twin

    def _kept(self) -> dict[str, Any]:
        """The settings that are not parameters of the features."""
        return {key: getattr(self, key) for key in ("input_rate", "seed", "_output")}

    def __sklearn_is_fitted__(self) -> bool:
        return self._extractor is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(one_d_array=True, string=True),
        )

    def _fit_alone(self, recordings: Any, labels: Any) -> np.ndarray:
        from mlsp.plugin.standalone import fit_alone  # It is built on plugins.

        self._extractor, features = fit_alone(self, recordings, labels)  # type: ignore[arg-type]
        return features

    def _transform_alone(self, recordings: Any) -> np.ndarray | pd.DataFrame:
        from mlsp.plugin.standalone import transform_alone

        features = transform_alone(self, self.fitted_extractor(), recordings)  # type: ignore[arg-type]
        return self._as_output(features, recordings)

    def _as_output(self, features: np.ndarray, recordings: Any) -> np.ndarray | pd.DataFrame:
        if self._output != "pandas":
            return features
        index = recordings.index if isinstance(recordings, pd.Series | pd.DataFrame) else None
        return pd.DataFrame(features, index, self.get_feature_names_out())


def _are_recordings(given: Any) -> bool:
    return isinstance(given, list | tuple) and len(given) > 0 and isinstance(given[0], Recording)


def _fit_on_anything(fit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(fit)
    def opened(self: Transformer, recordings: Any, labels: Any = None) -> Any:
        if _are_recordings(recordings) and isinstance(labels, pd.DataFrame):
            return fit(self, recordings, labels)
        self._fit_alone(recordings, labels)
        return self

    return opened


def _transform_anything(transform: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(transform)
    def opened(self: Transformer, recordings: Any) -> Any:
        if _are_recordings(recordings):
            return transform(self, recordings)
        return self._transform_alone(recordings)

    return opened


def _flattened(component: Component) -> dict[str, Any]:
    parameters = component.parameter_values()
    for key, value in component.parameter_values().items():
        if isinstance(value, Component):
            parameters |= {f"{key}{_NESTING}{k}": v for k, v in _flattened(value).items()}
    return parameters


def _with_nested(component: Component, changes: Mapping[str, Any]) -> Component:
    """A copy with these changes, of which some may be to its parts."""
    changed = component.clone(**{k: v for k, v in changes.items() if _NESTING not in k})
    for name in {key.partition(_NESTING)[0] for key in changes if _NESTING in key}:
        if not isinstance(part := getattr(changed, name, None), Component):
            raise component.no_such_parameter(next(k for k in changes if k.startswith(name)))
        prefix = name + _NESTING
        inner = {k.removeprefix(prefix): v for k, v in changes.items() if k.startswith(prefix)}
        setattr(changed, name, _with_nested(part, inner))
    return changed
