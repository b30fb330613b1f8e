"""statsmodels."""

import re
from typing import Any

import numpy as np

from pytest_modelval.sources.libraries.base import Converter, Endpoint, Library


class Statsmodels(Library):
    """Without a formula, a results object's `predict` takes columns by position, with the constant among them."""

    package = "statsmodels"
    has_estimators = False

    def endpoint(self, fitted: Any) -> Endpoint | None:
        if not hasattr(fitted, "predict"):
            return None
        name = f"the statsmodels {type(getattr(fitted, 'model', fitted)).__name__}"
        return Endpoint(name, fitted.predict, lambda values: {None: np.asarray(values)})

    def has_seen_rows(self, estimator: Any) -> bool:
        return bool(_get_design_names(estimator))

    def input_count(self, fitted: Any) -> int | None:
        return len(_get_feature_names(fitted)) or None

    def input_names(self, fitted: Any) -> list[str] | None:
        names = _get_feature_names(fitted)
        are_generated = getattr(getattr(getattr(fitted, "model", None), "data", None), "row_labels", None) is None
        return None if are_generated and all(re.fullmatch(r"x\d+", name) for name in names) else names or None

    def saved_converter(self, fitted: Any, features: Any) -> Converter | None:
        names = _get_design_names(fitted)
        if not names:
            return None
        constant_index = [names.index("const")] if "const" in names else []
        return lambda rows: np.insert(np.asarray(rows, float), constant_index, 1.0, axis=1)


def _get_design_names(fitted: Any) -> list[str]:
    """Return the columns of the design matrix, or none if a formula builds that from the frame."""
    model = getattr(fitted, "model", None)
    if model is None or getattr(model, "formula", None) is not None:
        return []
    return list(map(str, model.exog_names or ()))


def _get_feature_names(fitted: Any) -> list[str]:
    extra_count = getattr(getattr(fitted, "model", None), "k_extra", 0)  # such as a negative binomial's alpha
    names = _get_design_names(fitted)
    return [name for name in names[: len(names) - extra_count] if name != "const"]
