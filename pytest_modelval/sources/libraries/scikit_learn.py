"""scikit-learn."""

from typing import Any

import numpy as np

from pytest_modelval.sources import traits
from pytest_modelval.sources.libraries.base import (
    NORMAL,
    Categories,
    Converter,
    Library,
    parse_error_distribution,
    text_as_categories,
)
from pytest_modelval.sources.traits import package_of
from pytest_modelval.spec.problems import GateError

_ROUNDS = {
    "GradientBoostingClassifier": "n_estimators",
    "GradientBoostingRegressor": "n_estimators",
    "HistGradientBoostingClassifier": "max_iter",
    "HistGradientBoostingRegressor": "max_iter",
}
_TWEEDIE_POWERS = {0: NORMAL, 1: "poisson", 2: "gamma"}
_DISTRIBUTIONS = {
    "PoissonRegressor": "poisson",
    "GammaRegressor": "gamma",
    "QuantileRegressor": "quantile",
    "HuberRegressor": "huber",
}
_GENERALIZED_LINEAR = ("PoissonRegressor", "GammaRegressor", "TweedieRegressor")


class ScikitLearn(Library):
    """Histogram gradient boosting encodes the `category` type itself, and encoders list their categories."""

    package = "sklearn"

    def adapts_fit_inputs(self, estimator: Any) -> bool:
        return str(getattr(estimator, "categorical_features", "")) == "from_dtype"

    def feature_converter(self, estimator: Any, features: Any) -> Converter | None:
        return text_as_categories(features) if self.adapts_fit_inputs(estimator) else None

    def conventional(self, fitted: Any, method: str, answer: Any) -> Any:
        if method != "decision_function" or np.shape(answer)[1:] in ((), (1,)):
            return answer
        if any(getattr(member, "decision_function_shape", "") == "ovo" for member in traits.family(fitted)):
            raise GateError("one-against-one margins are no scores for classes", 'Set decision_function_shape = "ovr".')
        return answer

    def get_training_outputs(self, fitted: Any) -> dict[str, Any]:
        if not hasattr(fitted, "negative_outlier_factor_"):
            return {}
        # LocalOutlierFactor would count each training row among its own neighbors.
        margins = fitted.negative_outlier_factor_ - fitted.offset_
        return {"decision_function": margins, "predict": np.where(margins < 0, -1, 1)}

    def get_error_distribution(self, fitted: Any) -> str:
        bases = [base.__name__ for base in type(fitted).__mro__]
        if "TweedieRegressor" in bases:
            return _TWEEDIE_POWERS.get(fitted.power, f"tweedie with power={fitted.power}")
        named = next((_DISTRIBUTIONS[base] for base in bases if base in _DISTRIBUTIONS), None)
        if named or "AdaBoostRegressor" in bases:  # its `loss` only reweights the rows
            return named or NORMAL
        loss = getattr(fitted, "loss", None) or getattr(fitted, "criterion", None)
        return NORMAL if loss in ("aic", "bic") else parse_error_distribution(loss)

    def rounds_parameter(self, estimator: Any) -> str | None:
        return _ROUNDS.get(type(estimator).__name__) if package_of(estimator) == self.package else None

    def after_rounds(self, fitted: Any, method: str, features: Any, counts: list[int]) -> list[Any]:
        stages = {}
        for count, answer in enumerate(getattr(fitted, f"staged_{method}")(features), 1):
            if count in counts:
                stages[count] = answer.copy()  # the next stage may add to it in place
        # Early stopping may have ended the fit sooner. A margin of two classes comes as a column.
        answers = [stages.get(count, answer) for count in counts]
        return [answer.ravel() if answer.shape[1:] == (1,) else answer for answer in answers]

    def count_parameters(self, fitted: Any, features: Any) -> float | None:
        if traits.is_exactly(fitted, "GaussianMixture"):
            return float(round(fitted.aic(features[:1]) / 2 + fitted.score(features[:1])))
        if traits.is_exactly(fitted, "LinearRegression"):
            return _rank(fitted, features) + 1  # and the error variance
        if traits.is_exactly(fitted, *_GENERALIZED_LINEAR):
            return _rank(fitted, features) + (self.get_error_distribution(fitted) == NORMAL)
        if traits.is_exactly(fitted, "LogisticRegression"):
            return _rank(fitted, features) * (len(fitted.classes_) - 1)
        return None

    def known_categories(self, fitted: Any, columns: list[str]) -> dict[str, Categories]:
        listed = getattr(fitted, "categories_", None)
        if isinstance(listed, list) and len(listed) == len(columns):
            return {name: Categories(list(values)) for name, values in zip(columns, listed, strict=True)}
        is_categorical = getattr(fitted, "is_categorical_", None)
        if is_categorical is not None and len(is_categorical) == len(columns):
            return {name: Categories(None) for name, flag in zip(columns, is_categorical, strict=True) if flag}
        return {}


def _rank(estimator: Any, features: Any) -> int:
    """Free coefficients: collinear columns, as of a full one-hot code, count once."""
    design = np.array(features.toarray() if hasattr(features, "toarray") else features, float)
    if estimator.fit_intercept:
        design = design[:, np.ptp(design, axis=0) > 0]
        design -= design.mean(axis=0)
    lengths = np.linalg.norm(design, axis=0)
    scaled = design / np.where(lengths > 0, lengths, 1)
    return (int(np.linalg.matrix_rank(scaled, rtol=1e-10)) if scaled.size else 0) + bool(estimator.fit_intercept)
