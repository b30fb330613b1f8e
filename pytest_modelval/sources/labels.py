"""The target as one estimator must be given it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array, Classes, label_text
from pytest_modelval.sources import traits
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.spec.problems import GateError, listing

_KEYED_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")


def code_order(estimator: Any, classes: Classes | None, stops_early: bool) -> Array | None:
    """Return the labels in the order of their codes, for an estimator that takes only the labels 0 to k - 1."""
    if classes is None or traits.is_exactly(estimator, "VotingClassifier", "StackingClassifier"):
        return None  # these encode for their members
    members = [member for member in traits.held_objects(estimator) if library_of(member).takes_label_codes]
    if not members:
        return classes.labels if stops_early and library_of(estimator).stops_on_label_codes else None
    is_coded_by_hand = len(classes) == 2 and not are_codes(classes)
    if is_coded_by_hand and any(library_of(member).weighs_positive_class(member) for member in members):
        classes.positive_for("`scale_pos_weight`")
    return usual_order(classes)


def encoded(labels: Array, order: Array) -> Array:
    """Return each label's position in `order`."""
    ranks = np.argsort(order)
    return np.asarray(ranks[np.searchsorted(order[ranks], labels)])


def match_label_keys(estimator: Any, classes: Classes | None, order: Array | None) -> None:
    """Key parameters such as `class_weight` by what the estimator is given. In TOML every key is text."""
    settings = traits.parameters(estimator) or getattr(estimator, "__dict__", {})
    for name, value in list(settings.items()):
        if not (classes and name.rpartition("__")[2] in _KEYED_BY_LABEL and isinstance(value, dict)):
            continue
        keys = classes.labels[[classes.named(key, f"`{name}`") for key in value]]
        matched = dict(zip((keys if order is None else encoded(keys, order)).tolist(), value.values(), strict=True))
        if hasattr(estimator, "set_params"):
            estimator.set_params(**{name: matched})
        else:
            setattr(estimator, name, matched)


def stated_order(stated: Sequence[object], classes: Classes) -> Array:
    """Return the labels that a model's `classes` lists, as the data set has them."""
    return classes.labels[[classes.named(label, "`classes`") for label in stated]]


def usual_order(classes: Classes) -> Array:
    """Return the labels as whoever codes them does: sorted, or of two the positive one last."""
    return (
        classes.labels[::-1]
        if classes.positive == 0 and len(classes) == 2 and not are_codes(classes)
        else classes.labels
    )


def are_codes(classes: Classes) -> bool:
    """Tell whether the labels are 0, 1, 2 themselves."""
    return all(classes.find(code) == code for code in range(len(classes)))


def describe_order(order: Array) -> str:
    """Return a note on which label each of a model's numbered classes is taken for."""
    pairs = (f"{code} is {label_text(label)}" for code, label in enumerate(order.tolist()))
    return f"it knows its classes by number: {listing(pairs)}. Set `classes` if that is wrong"


def order_of_any_codes(stated: Sequence[object] | None, classes: Classes) -> Array | None:
    """Return the labels behind any codes from a model that lists no classes, unless codes could be labels."""
    if stated:
        return stated_order(stated, classes)
    could_be_labels = classes.labels.dtype.kind != "U" or any(name.isdecimal() for name in classes.names)
    return None if could_be_labels else usual_order(classes)


def order_of_codes(count: int, stated: Sequence[object] | None, classes: Classes, may_be_labels: bool) -> Array | None:
    """Return the labels behind a fitted model's classes 0 to `count` - 1, or None if those are its labels."""
    if stated:
        if len(stated) != count:
            raise GateError(f"`classes` lists {len(stated):,} labels, but the model knows {count:,}")
        return stated_order(stated, classes)
    found = [classes.find(code) is not None for code in range(count)]
    if all(found) or (may_be_labels and any(found)):
        return None
    if count != len(classes):
        raise GateError(
            f"the model knows {count:,} classes by number, but the rows have {len(classes):,}",
            f"Those are {listing(classes.names)}. List the model's in `classes`, in the order of their numbers.",
        )
    return usual_order(classes)
