"""Checks what a classifier has said, and aligns it with the data set's classes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pytest_modelval.data.given import ROUNDING, clip_probabilities
from pytest_modelval.records.predictions import ANSWERS, Array, Classes, Outputs, RowError, label_text
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.tasks.base import RawOutput

_LOWEST_MARGIN = -1e30
_FEWEST_TO_ALL_STRAY = 10  # with fewer rows, all may be answers such as "unsure"
_NOT_LABELS = 'Set `returns` on the model if these are "probabilities" or a "ranking", or `classes` if they are codes.'


def class_codes(raw: RawOutput, labels: Array) -> Array:
    """Return the codes of labels that an estimator has given."""
    classes = _classes(raw)
    codes = classes.codes_of(labels if raw.coded is None else raw.coded[labels.astype(int)])
    if codes.max() == len(classes):
        raise GateError(
            f"{raw.model} gave the label `{labels[codes.argmax()]}`, which is no class",
            f"The classes are {listing(classes.names)}.",
        )
    return codes


def probabilities_of(raw: RawOutput, tolerance: float = 1e-3) -> Array:
    """Return a matrix of probabilities with a column for each class."""
    probabilities = clip_probabilities(_aligned(raw, np.asarray(raw.values), 0.0))
    excess = np.abs(probabilities.sum(axis=1) - 1)
    if probabilities.min() < 0 or excess.max() > tolerance:
        flawed = (probabilities.min(axis=1) < 0) | (excess > tolerance)
        raise RowError(
            f"{raw.caller} returned probabilities that are negative or do not sum to 1", int(flawed.argmax())
        )
    return probabilities


def margins_of(raw: RawOutput) -> Array:
    """Return a matrix of scores with a column for each class."""
    margins = np.asarray(raw.values, float)
    if _is_one_each(margins, raw):  # of the second of two classes
        margins = margins.reshape(-1, 1) * [-1.0, 1.0]
    return _aligned(raw, margins, _LOWEST_MARGIN)


def present(raw: RawOutput) -> Array:
    """Return one answer for each row, if none is missing."""
    answers = raw.one_each()
    missing = pd.isna(answers)
    if missing.any():
        raise RowError(f"{raw.model} predicted {answers[missing.argmax()]}", int(missing.argmax()))
    return answers


def returned_labels(raw: RawOutput) -> Outputs:
    """Return a function's labels as codes. A word that is no class counts as wrong, and travels beside them."""
    classes = _classes(raw)
    if np.ndim(raw.values) == 2 and np.shape(raw.values)[1] > 1:
        raise GateError(
            f"{raw.caller} returned {np.shape(raw.values)[1]} columns, and not one label a row", _NOT_LABELS
        )
    answers = present(raw)
    if raw.coded is not None and answers.dtype.kind in "biuf" and np.isin(answers, np.arange(len(raw.coded))).all():
        answers = raw.coded[answers.astype(int)]
    codes = classes.codes_of(answers)
    is_stray = codes == len(classes)
    if not is_stray.any():
        return Outputs({"labels": codes})
    strays = pd.unique(answers[is_stray]).tolist()
    _check_strays(raw, strays, is_every_row=bool(is_stray.all()))
    labels = np.zeros(len(codes), object)
    labels[is_stray] = [label_text(answer) for answer in answers[is_stray].tolist()]
    notes = ("some of its labels are no class, and count as wrong",) if classes.are_complete else ()
    return Outputs({"labels": codes, ANSWERS: labels}, notes=notes)


def _check_strays(raw: RawOutput, strays: list[object], is_every_row: bool) -> None:
    classes = _classes(raw)
    folded = {name.casefold() for name in classes.names}
    for stray in strays:
        is_score = isinstance(stray, float) and not stray.is_integer()
        is_misspelt = not isinstance(stray, str) or stray.strip().casefold() in folded
        is_foreign = is_every_row and raw.rows >= _FEWEST_TO_ALL_STRAY
        if is_score or (classes.are_complete and (is_misspelt or is_foreign)):
            advice = "Spell them as the target does." if isinstance(stray, str) else _NOT_LABELS
            raise GateError(
                f"{raw.model} gave the label `{stray}`, which is no class",
                f"The classes are {listing(classes.names)}. {advice}",
            )


def returned_probabilities(raw: RawOutput) -> Array:
    """Return a function's probabilities, which may be of one class alone, and may be rounded."""
    raw = _with_named_columns(raw, "probabilities")
    chances = np.asarray(raw.values)
    if _is_one_each(chances, raw):
        chances = chances.reshape(-1).astype(float)
        raw = replace(raw, values=np.column_stack([1 - chances, chances]))
    return probabilities_of(raw, ROUNDING * len(_classes(raw)) + 1e-9)


def returned_margins(raw: RawOutput) -> Array:
    """Return a function's scores, which may be of one class alone."""
    return margins_of(_with_named_columns(raw, "ranking"))


def _with_named_columns(raw: RawOutput, word: str) -> RawOutput:
    """Settle which class each column is about. A single column is about the second of two."""
    classes = _classes(raw)
    scores = raw.numbers(np.asarray(raw.values))
    names = list(raw.values.columns) if isinstance(raw.values, pd.DataFrame) else []
    is_single = _is_one_each(scores, raw)
    if is_single and len(classes) != 2:
        raise GateError(f"{raw.caller} returned one number a row, but there are {len(classes):,} classes")
    order = raw.own_labels
    if names and names != list(range(len(names))) and not (is_single and classes.find(names[0]) is None):
        order = _labels_named(raw, names)
    elif len(names) > 1 and order is None and raw.coded is not None and (raw.coded != classes.labels).any():
        raise GateError(
            f"{raw.caller} returned the columns 0 and 1, and either may be `{raw.coded[-1]}`",
            "Name the columns for their classes, or set `classes` on the model.",
        )
    elif is_single and order is None:
        positive = classes.positive_for(f'returns = "{word}"')
        order = classes.labels[[1 - positive, positive]]
    return replace(raw, values=scores, own_labels=order, coded=None)


def _labels_named(raw: RawOutput, names: list[object]) -> Array:
    classes = _classes(raw)
    are_codes = raw.coded is not None and sorted(map(str, names)) == sorted(map(str, range(len(raw.coded))))
    if are_codes and raw.coded is not None:
        return raw.coded[[int(str(name)) for name in names]]
    if not classes.are_complete and None in map(classes.find, names):
        raise GateError(
            f"{raw.caller} returned the columns {listing(names)}", "With no target, list them in `classes`."
        )
    codes = [classes.named(name, f"a column from {raw.caller}") for name in names]
    if len(set(codes)) < len(codes):
        raise GateError(f"{raw.caller} returned two columns for one class: {listing(names)}")
    return classes.labels[[1 - codes[0], *codes] if len(codes) == 1 else codes]


def _is_one_each(scores: Array, raw: RawOutput) -> bool:
    return scores.shape in ((raw.rows,), (raw.rows, 1))


def _aligned(raw: RawOutput, scores: Array, for_unseen_class: float) -> Array:
    count = len(_classes(raw))
    known = np.arange(count) if raw.own_labels is None else class_codes(raw, raw.own_labels)
    if scores.shape != (raw.rows, len(known)):
        raise GateError(
            f"{raw.caller} returned the shape {scores.shape} for {raw.rows:,} rows and {len(known)} classes",
            "" if raw.method else "If it knows classes that these rows lack, list them all in `classes`.",
        )
    scores = raw.finite(raw.numbers(scores))
    if len(known) == count and (known[1:] > known[:-1]).all():
        return scores
    aligned = np.full((raw.rows, count), for_unseen_class, scores.dtype)
    aligned[:, known] = scores
    return aligned


def _classes(raw: RawOutput) -> Classes:
    assert raw.classes is not None
    return raw.classes
