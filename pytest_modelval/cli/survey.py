"""Looks at a data file to decide how a first gate should treat it."""

import os
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from msgspec.structs import replace

from pytest_modelval.data import leaks
from pytest_modelval.data.cells import AmbiguousNumber, StrayWord, as_text, typed
from pytest_modelval.data.content import Content, unsuitable
from pytest_modelval.data.delimited import StrayQuote
from pytest_modelval.data.identities import identity
from pytest_modelval.data.lists import LooksLikeLists, check_are_no_lists, holds_lists
from pytest_modelval.data.markers import DoubtfulLabel
from pytest_modelval.data.raw_rows import read_table
from pytest_modelval.data.table import Table, is_numeric
from pytest_modelval.data.target import Target, TwoSpellings, check_spellings
from pytest_modelval.records.job import DataFile
from pytest_modelval.records.predictions import Array, Classes
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import Read
from pytest_modelval.tasks import TASKS
from pytest_modelval.tasks.base import Task
from pytest_modelval.tasks.inference import task_for_rows

_MOST_MARKERS = 3  # words in one column that may be taken for missing values
_USUAL_MARKERS = (-99, -200, -999, -9999)
_POSITIVE_WORDS = ("yes", "y", "true", "t", "positive", "pos", "up")


@dataclass(frozen=True)
class Roles:
    """What the options say of the columns."""

    targets: list[str]
    ignore: list[str]
    query: str | None
    time: str | None
    series: list[str]
    season: int | None


@dataclass
class Survey:
    """What a first gate needs to say about a data set. Each doubt is settled, with the reason."""

    roles: Roles  # as the file spells them
    task: Task = field(init=False)
    rows: int = 0
    units: int = 0  # the queries, or else the rows
    features: list[str] = field(default_factory=list)
    lists: dict[str, str] = field(default_factory=dict)
    unlabelled: int = 0
    class_sizes: dict[str, int] = field(default_factory=dict)  # or those of labels; empty for numbers
    positive: str | int | None = None  # where it has to be named
    ignored: dict[str, str] = field(default_factory=dict)
    dates: list[str] = field(default_factory=list)  # the ignored columns that hold them
    free_text: list[str] = field(default_factory=list)
    missing: dict[str | float, str] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)
    ignores_quotes: str = ""
    needs_preprocessing: bool = False
    document: str | None = None  # a column of free text, where nothing else is left


class _ReadAgain(Exception):
    """A doubt has been settled in a way that changes how the file reads."""


def survey(files: list[DataFile], roles: Roles, hint: Task | None, options: Read) -> Survey:
    """Read the data as the gate will, and settle each doubt that this raises."""
    found = Survey(roles, lists=dict(options.lists))
    target = roles.targets[0]
    is_one_class = len(roles.targets) == 1 and not roles.query
    identities = tuple(filter(None, (target if is_one_class else None, roles.query, roles.time, *roles.series)))
    while True:
        quoting = False if found.ignores_quotes else options.quoting
        settled = replace(options, missing=[*options.missing, *found.missing], quoting=quoting, lists=found.lists)
        try:
            table = read_table(files, os.getcwd(), settled, roles.targets, identities)[0]
            found.roles = _as_spelt(roles, table)
            found.ignored = dict.fromkeys(found.roles.ignore, "as --ignore says")
            found.dates.clear()
            found.free_text.clear()
            _look_at(table, hint, settled, found)
        except _ReadAgain:
            continue
        except LooksLikeLists as doubt:
            found.lists = {found.roles.targets[0]: doubt.separator}
        except DoubtfulLabel as doubt:
            found.missing[doubt.word] = "marks missing numbers here, so it is taken for no class"
        except StrayQuote as doubt:
            if quoting is not None:
                raise
            found.ignores_quotes = str(doubt).partition("\n")[0]
        else:
            return found


def _as_spelt(roles: Roles, table: Table) -> Roles:
    return Roles(
        [table.find(name, "--target") for name in roles.targets],
        [table.find(name, "--ignore") for name in roles.ignore],
        roles.query and table.find(roles.query, "--query"),
        roles.time and table.find(roles.time, "--time"),
        [table.find(name, "--series") for name in roles.series],
        roles.season,
    )


def _take_as_missing(found: Survey, markers: list[str] | list[float], reason: str) -> None:
    if new := [marker for marker in markers if marker not in found.missing]:
        found.missing |= dict.fromkeys(new, reason)
        raise _ReadAgain


def _look_at(table: Table, hint: Task | None, options: Read, found: Survey) -> None:
    roles = found.roles
    markers = _markers(_numbers_of(table, roles.targets))
    _take_as_missing(found, markers, "lies far from every other value: check that it means missing")
    labelled = _read_targets(table, hint, options, found).notna().all(axis=1).to_numpy()
    if labelled.sum() < 10:
        targets = listing(f"`{name}`" for name in roles.targets)
        raise GateError(f"only {labelled.sum()} rows have a value for {targets}, too few to measure anything")
    table = table.take(np.flatnonzero(labelled))
    found.rows = len(table)
    found.units = table.frame[roles.query].nunique() if roles.query else len(table)
    found.unlabelled = int((~labelled).sum())
    target = _encoded_target(table, options, found)
    taken = {*roles.targets, *found.ignored, roles.query, roles.time, *roles.series}
    names = [name for name in table.ordinary_columns if name not in taken]
    features = {name: column for name in names if (column := _read_feature(table, name, options, found)) is not None}
    while leak := _first_leak(features, target, is_continuous=not found.class_sizes):
        found.ignored[leak.column] = leak.problem
        del features[leak.column]
    found.needs_preprocessing = any(not is_numeric(feature) or feature.hasnans for feature in features.values())
    found.features = [*roles.series, *features]
    for name in roles.series:
        found.needs_preprocessing = True
        if is_numeric(typed(table, name, options)):
            found.text[name] = "names a series, and is no amount"
    if not found.features:
        found.document = next(iter(found.free_text), None)
        if found.document is None:
            reasons = (f"`{name}` {why}." for name, why in found.ignored.items())
            raise GateError(f"no column of {table.name} can be a feature", *reasons)
        del found.ignored[found.document]


def _read_targets(table: Table, hint: Task | None, options: Read, found: Survey) -> pd.DataFrame:
    roles = found.roles
    for name in roles.targets:
        try:
            _take_infinity_as_missing(typed(table, name, options, "target"), found)
        except StrayWord as doubt:
            if len(doubt.words) <= _MOST_MARKERS:
                _take_as_missing(found, doubt.words, f"is no number, unlike the rest of `{name}`")
            raise
    is_over_time = bool(roles.series or roles.season)
    found.task = task_for_rows(hint, table.frame[roles.targets], bool(roles.query), is_over_time)
    if found.task.target_names_things:
        table.frame[roles.targets[0]] = identity(table, roles.targets[0], options, "target")
    return table.frame[roles.targets]


def _encoded_target(table: Table, options: Read, found: Survey) -> Array:
    names = found.roles.targets
    try:
        codes, classes, labels = _target_of(table, found)
    except TwoSpellings as doubt:
        _take_as_missing(found, [doubt.rarer], f"may be a slip for `{doubt.commoner}`: correct it in the file")
        raise
    if classes is None:
        return codes
    sizes = codes.sum(axis=0) if labels else np.bincount(codes, minlength=len(classes))
    found.class_sizes = dict(zip(classes.names, sizes.tolist(), strict=True))
    if not labels:
        check_are_no_lists(names[0], classes.names, options)
        found.positive = _positive(classes, found.class_sizes)
    return codes


def _target_of(table: Table, found: Survey) -> Target:
    columns = table.frame[found.roles.targets]
    if found.task.fits_on_target:
        return found.task.read_targets(table, columns, None, [])
    # A detector's target cannot be read until the anomaly is named, which is what is being worked out.
    return TASKS[found.task.borrows_from or found.task.name].read_targets(table, columns, None, [])


def _read_feature(table: Table, name: str, options: Read, found: Survey) -> pd.Series | None:
    """None for a column that is left out."""
    if name in table.absent:
        found.ignored[name] = "is not in every file"
        return None
    try:
        column = typed(table, name, options)
    except AmbiguousNumber:
        found.ignored[name] = "may hold fractions or thousands: say which with read.decimal"
        return None
    except StrayWord as doubt:
        if len(doubt.words) <= _MOST_MARKERS and not _occur_in_text(doubt.words, table, options):
            _take_as_missing(found, doubt.words, f"is no number, unlike the rest of `{name}`")
        reason = (
            f"mixes numbers with words such as `{doubt.words[0][:30]}`"
            if doubt.words
            else "has formulas without values"
        )
        found.ignored[name] = reason
        return None
    if column.isna().all():
        found.ignored[name] = "holds nothing"
        return None
    content = unsuitable(column)
    if content is Content.DATES:
        found.dates.append(name)
    elif content is Content.FREE_TEXT:
        found.free_text.append(name)
    if content or _is_named_as_an_id(name, column):
        found.ignored[name] = f"holds {content or Content.IDS}"
        return None
    _take_infinity_as_missing(column, found)
    if not is_numeric(column):
        codes, categories = pd.factorize(column)
        try:
            check_spellings(table, codes, categories.tolist(), name, "")
        except TwoSpellings as doubt:
            found.text[name] = f"keeps `{doubt.rarer}` apart from `{doubt.commoner}`: if they are one, correct the file"
    return column


def _take_infinity_as_missing(column: pd.Series, found: Survey) -> None:
    if column.dtype.kind == "f":
        infinite = [end for end in (np.inf, -np.inf) if (column == end).any()]
        _take_as_missing(found, infinite, f"is in `{column.name}`, and no model takes it")


def _occur_in_text(words: list[str], table: Table, options: Read) -> bool:
    """Whether a column of categories has one of the words too, which `missing` would blank."""
    for name in table.frame.columns:
        try:
            is_text = not is_numeric(typed(table, name, options))
        except GateError:
            continue
        if is_text and not unsuitable(table.frame[name]) and as_text(table, name, options).isin(words).any():
            return True
    return False


def _numbers_of(table: Table, targets: list[str]) -> pd.DataFrame:
    numbers = table.frame.drop(columns=targets).select_dtypes("number")
    own = (table.frame[name] for name in targets if not holds_lists(table.frame[name]))
    return pd.concat([numbers, *(pd.to_numeric(column, errors="coerce") for column in own)], axis=1)


def _markers(frame: pd.DataFrame) -> list[float]:
    """Customary codes for "missing" that recur far below everything else in their columns."""
    numbers = frame.select_dtypes("number").to_numpy(dtype=float, na_value=np.nan)
    found: list[float] = []
    for marker in _USUAL_MARKERS:
        marked = numbers == marker
        others = np.where(marked, 0, numbers)[:, marked.any(axis=0)]
        if marked.sum() > 2 and not (others < marker / 2).any():
            found.append(marker)
    return found


def _positive(classes: Classes, sizes: dict[str, int]) -> str | int | None:
    if len(classes) != 2 or classes.positive is not None:
        return None
    name = next(
        (name for name in sizes if name.casefold() in _POSITIVE_WORDS), min(sizes, key=lambda name: sizes[name])
    )
    return int(name) if classes.labels.dtype.kind == "i" else name


def _is_named_as_an_id(name: str, feature: pd.Series) -> bool:
    return (name.casefold() == "id" or name.endswith(("_id", "_ID", "Id", "ID", " id"))) and bool(feature.is_unique)


def _first_leak(features: dict[str, pd.Series], target: Array, is_continuous: bool) -> leaks.Leak | None:
    try:
        if features:
            leaks.check_features(pd.DataFrame(features), target, is_continuous)
    except leaks.Leak as leak:
        return leak
    return None
