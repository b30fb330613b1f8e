"""Refuses models whose earlier fit would leak into a round, or be thrown away unasked."""

from typing import Any

from pytest_modelval.sources import traits
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.objects import is_instance


class EarlierFit(GateError):
    """A model has been fitted before the gate was given it."""


def check_not_refitted(original: Any, copy: Any, source: str) -> None:
    """Refuse a model that had a fit which its unfitted copy lacks."""
    if _learnt(original) - _learnt(copy):
        raise would_be_refitted(source, original)


def would_be_refitted(source: str, estimator: Any) -> EarlierFit:
    """Return the error for a fitted model that the gate would fit afresh."""
    fitted = [member for member in traits.held_objects(estimator) if _is_fitted(member)] or [estimator]
    return EarlierFit(
        f"{source} gives an already fitted {type(fitted[0]).__name__}, which would be fitted afresh",
        "The gate would then judge its recipe, and not this model. If that is meant, set refit = true on the model. "
        "To judge it as it is, name it as `load`, or save it and name it as `artifact`.",
    )


def check_nothing_frozen(copy: Any, source: str, keeps_its_fit: bool = False) -> None:
    """Refuse an unfitted copy that has a part which is fitted all the same, or which `fit` would leave as it is."""
    frozen = copy if keeps_its_fit else next(filter(_is_frozen, traits.held_objects(copy)), None)
    if frozen is not None:
        raise EarlierFit(
            f"{source} holds an already fitted or frozen {type(frozen).__name__}, which would not be refitted",
            "It may have seen the rows that it would be scored on. Name an unfitted model, "
            "or score it on unseen rows with `dataset.test`.",
        )


def _learnt(estimator: Any) -> set[tuple[type, str]]:
    members = traits.held_objects(estimator)
    return {(type(member), name) for member in members for name in library_of(member).learnt_attributes(member)}


def _is_fitted(estimator: Any) -> bool:
    return bool(library_of(estimator).learnt_attributes(estimator))


def _is_frozen(estimator: Any) -> bool:
    is_prefit = getattr(estimator, "prefit", None) is True or str(getattr(estimator, "cv", "")) == "prefit"
    return is_prefit or type(estimator).__name__ == "FrozenEstimator" or library_of(estimator).has_seen_rows(estimator)


def is_fitted_model(value: Any) -> bool:
    """Tell whether an object is a model that has learnt something, and not a class, a factory or a recipe."""
    if not is_instance(value):
        return False
    if not hasattr(value, "fit"):
        return True  # such as a Booster, which can only predict
    last = traits.last_step(value)
    return _is_fitted(last) or library_of(last).has_seen_rows(last)
