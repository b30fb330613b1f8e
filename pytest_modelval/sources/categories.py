"""Spells a saved model's categories as it knows them. Reading a file trims cells, and turns 007 into 7."""

import contextlib
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.table import is_numeric
from pytest_modelval.records.predictions import label_text
from pytest_modelval.sources import traits
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.libraries.base import Categories, with_columns
from pytest_modelval.spec.problems import GateError, listing

# What pandas.read_csv takes for a missing value, even among words.
_MISSING_TO_PANDAS = {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>"}
_KEEP_VALUES = ("SimpleImputer",)
_TRIED_ROWS = 100
_UNSEEN = "a category that no model has seen"

# Gives a model's finest output for some rows.
Responder = Callable[[pd.DataFrame], Any]


def as_fitted(
    estimator: Any, frame: pd.DataFrame, features: dict[str, str], data: Dataset, respond: Responder
) -> pd.DataFrame:
    """Return the frame with each categorical column as the model was given it in training."""
    known = known_categories(estimator, list(frame.columns))
    matched = {
        name: _matched(frame[name], features[name], categories, data)
        for name, categories in known.items()
        if name in features and (categories.values is not None or categories.needs_category_type)
    }
    frame = with_columns(frame, matched)
    for name in frame.columns.difference(list(matched), sort=False):
        is_text = frame[name].dtype.kind == "O" and not isinstance(frame[name].dtype, pd.CategoricalDtype)
        may_be_respelled = data.table.was_text(features[name]) or _is_boolean(frame[name])
        if (is_text or name in known) and not traits.reads_documents(estimator) and may_be_respelled:
            frame[name] = _found_by_trial(respond, frame, name, as_text(data.table, features[name], data.options))
    return frame


def known_categories(estimator: Any, columns: list[str]) -> dict[str, Categories]:
    """Return the input columns that reach an encoder or a booster unchanged, with what that knows of each."""
    found: dict[str, Categories] = {}
    for name, categories in _reached(estimator, dict(zip(columns, columns, strict=True))):
        found.setdefault(name, categories)
    # Behind a step of the user's own, a column of the same name may have been changed.
    for member in traits.held_objects(estimator) if hasattr(traits.receivers(estimator)[0], "transform") else ():
        names = library_of(member).input_names(member) or []
        for name, _ in _reached(member, {name: name if name in columns else None for name in names}):
            found.setdefault(name, Categories(None))
    return found


def _reached(estimator: Any, sources: dict[str, str | None]) -> Iterator[tuple[str, Categories]]:
    """`sources` has each column that this estimator is given, with the input that it is a copy of, if any."""
    if not any(sources.values()):
        return
    if hasattr(estimator, "steps"):
        for _, step in estimator.steps:
            yield from _reached(step, sources)
            sources = _passed_on(step, sources)
    elif hasattr(estimator, "transformers_"):
        for _, transformer, chosen in estimator.transformers_:
            yield from _reached(transformer, _chosen(sources, chosen))
    elif members := traits.wrapped_by(estimator):
        for member in members:
            yield from _reached(member, sources)
    elif not isinstance(estimator, str):
        for name, categories in library_of(estimator).known_categories(estimator, list(sources)).items():
            if source := sources[name]:
                yield source, categories


def _passed_on(step: Any, sources: dict[str, str | None]) -> dict[str, str | None]:
    is_identity = traits.is_exactly(step, "FunctionTransformer") and step.func is None
    if (
        step is None
        or is_identity
        or (isinstance(step, str) and step == "passthrough")
        or hasattr(step, "fit_resample")
    ):
        return sources
    if hasattr(step, "steps"):
        for _, inner in step.steps:
            sources = _passed_on(inner, sources)
        return sources
    if traits.is_exactly(step, *_KEEP_VALUES):
        with contextlib.suppress(ValueError):
            return {name: sources.get(name) for name in step.get_feature_names_out(list(sources))}
    if not hasattr(step, "transformers_"):
        return {}
    width = max(place.stop for place in step.output_indices_.values())
    origins: list[str | None] = [None] * width
    for name, transformer, chosen in step.transformers_:
        kept = list(_passed_on(transformer, _chosen(sources, chosen)).values())
        place = step.output_indices_[name]
        if len(kept) == place.stop - place.start:
            origins[place] = kept
    return {str(place): origin for place, origin in enumerate(origins)}


def _chosen(sources: dict[str, str | None], chosen: Any) -> dict[str, str | None]:
    """A ColumnTransformer's columns, which may be names, positions, a mask or a slice."""
    names = pd.Series(list(sources), index=list(sources))
    chosen = [chosen] if isinstance(chosen, str | int) else chosen
    with contextlib.suppress(KeyError, IndexError, TypeError):
        first = (chosen.start or chosen.stop) if isinstance(chosen, slice) else next(iter(chosen), None)
        return {name: sources[name] for name in (names.loc[chosen] if isinstance(first, str) else names.iloc[chosen])}
    return {}


def _is_boolean(column: pd.Series) -> bool:
    return is_numeric(column) and bool(column.dropna().astype(float).isin([0, 1]).all())


def _tidy(category: Any) -> str:
    return unicodedata.normalize("NFC", label_text(category).strip())


def _matched(column: pd.Series, name: str, categories: Categories, data: Dataset) -> pd.Series:
    if categories.values is None:
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column
        raise GateError(
            f"the saved model takes `{name}` as a category, but has not kept the order of its values",
            "Give the column the `category` type that it had in training, in a Parquet file or a loader.",
        )
    known = [value for value in categories.values if not pd.isna(value)]
    if any(isinstance(value, str) for value in known):
        column = _spelt_as(known, column, name, data)
    elif known and all(isinstance(value, bool | np.bool_) for value in known) and _is_boolean(column):
        # Booleans with missing values are read as floats.
        missing = next((value for value in categories.values if pd.isna(value)), None)
        values = pd.Series([False, True, missing], dtype=object).take(column.astype(float).fillna(2).astype(int))
        column = values.set_axis(column.index).infer_objects()
    elif not is_numeric(column) and data.table.was_text(name):
        numbers = pd.to_numeric(column, errors="coerce")
        column = numbers.where(numbers.notna(), column) if numbers.notna().any() else column
    if categories.needs_category_type:
        column = column.astype(object).where(column.isin(known)).astype(pd.CategoricalDtype(known))
    return column


def _spelt_as(known: list[Any], column: pd.Series, name: str, data: Dataset) -> pd.Series:
    was_text = data.table.was_text(name)
    if not was_text and not is_numeric(column):
        return column  # nothing has tidied it
    spellings: dict[str, list[Any]] = {}
    for value in known:
        spellings.setdefault(_tidy(value), []).append(value)
    codes, words = pd.factorize(as_text(data.table, name, data.options).fillna(""))
    respelt = []
    for word in words:
        alike = spellings.get(word, [])
        if len(alike) > 1:
            raise GateError(
                f"the saved model knows {listing(map(repr, alike))} in `{name}`, which a file spells alike",
                "Reading drops padding. Fit the model on trimmed text, or use Parquet or a loader.",
            )
        is_missing = not word or (was_text and word in _MISSING_TO_PANDAS)
        unknown = np.nan if is_missing else word
        respelt.append(alike[0] if alike else unknown)
    return pd.Series(respelt, dtype=object).take(codes).set_axis(column.index).infer_objects()


def _found_by_trial(respond: Responder, frame: pd.DataFrame, name: str, words: pd.Series) -> pd.Series:
    """For a model that does not list its categories: the first spelling that it tells from an unseen one."""
    column = frame[name]
    present = frame[column.notna()]
    sample = present.iloc[:: len(present) // _TRIED_ROWS + 1]
    if not len(sample):
        return column

    def response(values: Any) -> Any:
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            return np.asarray(respond(with_columns(sample, {name: values}).copy()))
        return None

    to_unseen = response(_UNSEEN)

    def is_known(values: Any) -> bool:
        output = response(values)
        return output is not None and not np.array_equal(output, to_unseen)

    spellings = [column, words]
    spellings += [column.map({0: "False", 1: "True"}.get)] if _is_boolean(column) else [" " + words, words + " "]
    spelt = next((spelling for spelling in spellings if is_known(spelling[sample.index])), column)
    markers = [word for word in _MISSING_TO_PANDAS.intersection(column.unique()) if not is_known(word)]
    if markers and is_known(pd.Series(np.nan, sample.index, object)):
        return spelt.mask(column.isin(markers))
    return spelt
