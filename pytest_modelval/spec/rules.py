"""Rules that span several keys: what a file must name, and which keys go together."""

import codecs
import math
import re
from collections.abc import Collection
from typing import Any

from pytest_modelval.spec import limits, paths, space
from pytest_modelval.spec.assertion import CLEAN, RESERVED_REFERENCES
from pytest_modelval.spec.catalogue import Metric, look_up
from pytest_modelval.spec.grammar import BadAssertion, Parser
from pytest_modelval.spec.positions import KeyPath
from pytest_modelval.spec.schemes import SCHEMES, SchemeEntry
from pytest_modelval.spec.shapes import Findings, convert
from pytest_modelval.spec.sources import ESTIMATOR, SOURCES
from pytest_modelval.spec.tables import (
    Against,
    DatasetTable,
    Model,
    Names,
    Perturbation,
    Range,
    Search,
    Splitting,
    Validation,
)

_ALL_SOURCE_KEYS = sorted({key for source in SOURCES for key in source.own_keys})
_ALL_SCHEME_KEYS = sorted({key for scheme in SCHEMES.values() for key in scheme.keys})


def check_path(value: str | None, path: KeyPath, findings: Findings) -> None:
    """Note a path that is badly written."""
    if value is not None and (flaw := paths.flaw(value)):
        findings.at_value(path, flaw)


def check_metric_name(name: str, findings: Findings) -> None:
    """Note a name that a metric of the user's may not have."""
    if look_up(name[:100]):
        findings.at_key(("metrics", name), f"`{name}` is built in", "give your metric another name")
    elif not re.fullmatch(r"[^\W\d]\w*", name):
        findings.at_key(("metrics", name), "a metric's name is letters, digits and `_`")


def check_dataset(dataset: DatasetTable, fits_here: bool, findings: Findings) -> None:
    """Note the keys of [dataset] that are missing or do not go together."""
    at = ("dataset",)
    sources = [key for key in ("path", "builtin", "loader") if getattr(dataset, key) is not None]
    if len(sources) > 1:
        findings.at_key((*at, sources[1]), f"`{sources[0]}` and `{sources[1]}` both name the data", "keep one")
    if not sources and (fits_here or dataset.test is None) and findings.intact(*at):
        findings.at_key(at, "[dataset] needs one of `path`, `builtin` and `loader`")
    if dataset.params and dataset.loader is None and findings.intact(*at, "loader"):
        findings.at_key((*at, "params"), "`params` goes to a `loader`, and there is none")
    check_path(dataset.path, (*at, "path"), findings)
    check_path(dataset.test, (*at, "test"), findings)
    _check_columns(dataset.features or [], dataset.ignore, dataset.targets, at, findings)
    _check_task_keys(dataset, findings)
    read = dataset.read
    if read.thousands and read.thousands == read.decimal:
        findings.at_key((*at, "read", "thousands"), "`thousands` and `decimal` must differ")
    if read.sep and (not read.sep.isascii() or read.sep in '"\r\n'):
        findings.at_value((*at, "read", "sep"), "`sep` must be an ASCII character, and not a quote or a line break")
    try:
        codecs.lookup(read.encoding)
        b"  ".decode(read.encoding, "ignore")
    except LookupError, ValueError:
        findings.at_value((*at, "read", "encoding"), "unknown encoding", "common ones: utf-8, cp1252, utf-16")


def _check_task_keys(dataset: DatasetTable, findings: Findings) -> None:
    has_several = len(dataset.targets) > 1
    conflicts = [
        ("target", len(set(map(str.casefold, dataset.targets))) < len(dataset.targets), "names a column twice"),
        ("query", dataset.query and has_several, "needs one target, the relevance"),
        ("series", dataset.series and dataset.query, "is for forecasts, and `query` for ranking"),
        ("series", dataset.series and has_several, "needs one target"),
        ("series", dataset.series and not dataset.time and findings.intact("dataset", "time"), "needs `time`"),
    ]
    for key, applies, problem in conflicts:
        if applies:
            findings.at_key(("dataset", key), f"`{key}` {problem}")


def _check_columns(features: Names, ignore: Names, targets: Names, at: KeyPath, findings: Findings) -> None:
    for target in (target for target in targets if target in features):
        findings.at_value((*at, "features", features.index(target)), "the target is never a feature")
    for index, name in enumerate(ignore):
        if name in features:
            findings.at_value((*at, "ignore", index), f"`{name}` is both listed in `features` and ignored")


def check_model_name(name: str, findings: Findings) -> None:
    """Note a name that a model may not have."""
    if name in RESERVED_REFERENCES:
        findings.at_key(("models", name), f"`{name}` is reserved", "give the model another name")
    else:
        check_name(("models", name), "model", findings)


def check_name(at: tuple[str, str], what: str, findings: Findings) -> None:
    """Note a key that could not be part of a test's id or of a file's name."""
    if not re.fullmatch(r"\w[\w .-]*", at[1]):
        findings.at_key(at, f"a {what}'s name is letters, digits, spaces, `.`, `-` and `_`")


def check_model(model: Model, dataset: DatasetTable, at: KeyPath, findings: Findings) -> None:
    """Note the keys of a model that are missing or do not go together."""
    sources = []
    for source in SOURCES:
        given = [key for key in source.keys if getattr(model, key)]
        sources += given[:1] if source.keys_combine else given
    if len(sources) > 1:
        findings.at_key((*at, sources[1]), f"`{sources[0]}` and `{sources[1]}` both name the model", "keep one")
    for key in (*(key for source in SOURCES for key in source.file_keys), "params_from"):
        check_path(getattr(model, key), (*at, key), findings)
    if not findings.intact(*at):
        return
    if not sources:
        findings.at_key(
            at, "this model needs `estimator`, `steps`, `artifact`, `load`, `function`, or columns of predictions"
        )
        return
    if model.refit and not model.source.trains:
        what = "these are predictions" if model.given_columns else "this is a function"
        findings.at_key((*at, "refit"), f"`refit` applies to a model, and {what}")
    for key in _ALL_SOURCE_KEYS:
        if getattr(model, key) and key not in model.source.own_keys:
            findings.at_key((*at, key), _no_effect(key))
    if len({str(label) for label in model.classes or ()}) < len(model.classes or ()):
        findings.at_value((*at, "classes"), "`classes` names a label twice")
    if (model.lower is None) != (model.upper is None):
        findings.at_key((*at, "lower" if model.lower else "upper"), "an interval needs both `lower` and `upper`")
    if model.predictions and not model.given_columns:
        findings.at_key((*at, "predictions"), "name its columns with `predicted`, `probabilities` or `ranking`")
    if model.steps and model.steps[-1].columns:
        findings.at_key(
            (*at, "steps", len(model.steps) - 1, "columns"),
            "the last step predicts, so it replaces no columns",
            "choose its inputs with `features`",
        )
    if model.threads and not model.source.runs_a_model:
        findings.at_key((*at, "threads"), "`threads` has no effect, since no model runs here")
    _check_stateless(model, at, findings)
    if not findings.intact("dataset"):
        return
    _check_columns(model.features or [], model.ignore or [], dataset.targets, at, findings)
    if model.predictions and not dataset.id:
        findings.at_key((*at, "predictions"), "a predictions file is joined on `dataset.id`, which is not set")
    if model.source.needs_unseen_rows and not (dataset.test or dataset.held_out):
        refitting = ", or set `refit = true`" if model.source.can_be_refitted else ""
        findings.at_key(
            (*at, sources[0]),
            f"a {model.source.noun} may have been trained on these rows",
            f"give `dataset.test`, or set `dataset.held_out = true` if it saw none of them{refitting}",
        )


def _check_stateless(model: Model, at: KeyPath, findings: Findings) -> None:
    steps = model.steps or []
    for index, step in enumerate(steps):
        key = (*at, "steps", index, "stateless")
        if not step.stateless:
            continue
        if index == len(steps) - 1:
            findings.at_key(key, "the last step predicts, so it cannot be stateless", "name a fitted model as `load`")
        elif not all(earlier.stateless for earlier in steps[:index]):
            findings.at_key(key, "a stateless step must come before any step that learns")
        elif model.preprocess and not step.columns:
            problem = 'a stateless step must come before any step that learns, and preprocess = "auto" comes first'
            findings.at_key(key, problem, "give the step `columns`")


def _no_effect(key: str) -> str:
    if key in ESTIMATOR.own_keys:
        return f"`{key}` has no effect, since this model is not fitted here"
    users = [f"`{source.keys[0]}`" for source in SOURCES if key in source.own_keys]
    return f"`{key}` has no effect, since it is for a {' or '.join(users)} that is scored as it is"


def check_perturbation(name: str, table: Perturbation, models: Collection[str], findings: Findings) -> None:
    """Note a perturbation's name if it is taken, and its keys if they are missing or clash."""
    at = ("perturbations", name)
    check_name(at, "perturbation", findings)
    if name in (*RESERVED_REFERENCES, CLEAN, *models):
        findings.at_key(at, f"`{name}` is already a reference", "give the perturbation another name")
    if not (table.edits or table.function) and findings.intact(*at):
        findings.at_key(at, "this perturbation changes nothing", "add a key such as `set`, `add`, `swap` or `blank`")
    if table.params and table.function is None and findings.intact(*at, "function"):
        findings.at_key((*at, "params"), "`params` goes to a `function`, and there is none")
    first_keys: dict[str, str] = {}
    for key, column, value in table.edits:
        if column.casefold() in first_keys:
            problem = f"`{first_keys[column.casefold()]}` changes `{column}` too, and the keys have no order"
            findings.at_key((*at, key), problem, "keep one, or write a `function`")
        first_keys[column.casefold()] = key
        if isinstance(value, float) and not math.isfinite(value):
            findings.at_value((*at, key, column), f"`{key}` takes a finite number", "`blank` makes a column missing")


def check_against(table: Against, findings: Findings) -> None:
    """Note the paths and the variable names in [against] that are not valid."""
    for index, pattern in enumerate(table.shared):
        check_path(pattern, ("against", "shared", index), findings)
    for name, value in table.env.items():
        if not re.fullmatch(r"[^=\x00]+", name) or "\x00" in str(value):
            findings.at_key(("against", "env", name), f"{name!r} cannot be set as an environment variable")
    if table.setup and (not table.setup[0] or "\x00" in "".join(table.setup)):
        findings.at_value(("against", "setup"), "`setup` must be a program and its arguments", '["python", "build.py"]')


def check_season(table: Validation, scheme: SchemeEntry, dataset: DatasetTable, findings: Findings) -> None:
    """Note a season for rows that have no order."""
    if table.season and not (dataset.time or scheme.is_chronological) and findings.intact("dataset"):
        findings.at_key(("validation", "season"), "`season` counts instants, so it needs `dataset.time`")


def check_splitting(table: Splitting, scheme: SchemeEntry, at: KeyPath, findings: Findings) -> None:
    """Check a table's keys against the scheme that is in force."""
    if not findings.intact(*at, "scheme"):
        return
    for key in _ALL_SCHEME_KEYS:
        if getattr(table, key) is not None and key not in scheme.keys:
            users = " or ".join(f'"{other.name}"' for other in SCHEMES.values() if key in other.keys)
            findings.at_key((*at, key), _unused(key, scheme), f"remove it, or set scheme = {users}")
    required = scheme.required_key
    if required and not getattr(table, required) and findings.intact(*at, required):
        findings.at_key((*at, "scheme"), f"the {scheme.name} scheme needs `{required}`")
    for key, applies, reason in _conflicts(table, scheme):
        if applies:
            findings.at_value((*at, key), f"`{key}` cannot have this value: {reason}")


def _unused(key: str, scheme: SchemeEntry) -> str:
    if scheme.name is None:
        return f"all rows are scored once, so `{key}` is unused"
    return f"the {scheme.name} scheme does not use `{key}`"


def _conflicts(table: Splitting, scheme: SchemeEntry) -> list[tuple[str, object, str]]:
    """Each key whose value can clash with the others, whether it does, and why."""
    repeats = table.repeats or 1
    in_order = table.shuffle is False
    is_repeated = scheme.needs_shuffling or repeats > 1
    has_too_few_folds = table.folds is not None and table.folds < scheme.fewest_folds
    return [
        ("folds", has_too_few_folds, f"k-fold needs at least {scheme.fewest_folds} folds"),
        ("repeats", (table.folds or 10) * repeats > limits.ROUNDS, f"at most {limits.ROUNDS:,} rounds"),
        ("shuffle", in_order and is_repeated, "without shuffling, every round would be the same"),
        ("shuffle", table.shuffle and scheme.is_chronological, "shuffling a time series would train on the future"),
        ("stratify", table.stratify and scheme.is_chronological, "a time series cannot be stratified"),
        ("stratify", table.stratify and scheme.is_one_split and in_order, "stratifying needs `shuffle`"),
        ("test_size", scheme.is_chronological and isinstance(table.test_size, float), "here it counts instants"),
        (
            "aggregate",
            scheme.is_always_pooled and table.aggregate == "mean",
            "leave-one-out predictions are always pooled",
        ),
        ("aggregate", table.is_corrected and table.aggregate == "pooled", f"{table.estimate} has its own average"),
    ]


def check_search(search: Search, metrics: dict[str, Metric], at: KeyPath, findings: Findings) -> None:
    """Note what is wrong with a search's space, size or metric."""
    if search.trials and search.strategy == "grid" and findings.intact(*at, "strategy"):
        findings.at_key((*at, "trials"), "a grid does not use `trials`", 'remove it, or set strategy = "random"')
    if search.metric is not None:
        try:
            statistic, measure = Parser(search.metric, metrics).whole_subject()
            if metrics[measure.metric].needs in ("model", "columns", "both sets") or measure.counterpart:
                raise BadAssertion(f"a search cannot choose by `{measure.metric}`", "bound it with a threshold")
            if statistic != "mean" or measure.every_class or metrics[measure.metric].better is None:
                raise BadAssertion("a search needs one measure with a better direction")
        except BadAssertion as error:
            findings.at_value((*at, "metric"), str(error), error.advice)
    inner = search.validation
    if inner.is_corrected or inner.facts.scores_out_of_bag:
        findings.at_key(
            (*at, "validation"), "a search scores candidates on plain splits, not by `oob`, .632 or optimism"
        )
    before = len(findings.problems)
    for name, value in search.space.items():
        _check_dimension(value, search.strategy, (*at, "space", name), findings)
    if search.strategy == "grid" and len(findings.problems) == before and findings.intact(*at):
        size = space.grid_size(search)
        if size > limits.CANDIDATES:
            findings.at_key(
                (*at, "space"),
                f"this grid has {size:,} candidates; the limit is {limits.CANDIDATES:,}",
                'sample it with strategy = "random" and `trials`',
            )


def _check_dimension(value: Any, strategy: str, at: KeyPath, findings: Findings) -> None:
    if value == []:
        findings.at_value(at, "there is nothing to choose from in an empty list")
    span = convert(value, Range, at, findings) if space.is_range(value) else None
    if span is None:
        return
    if not -1e300 < span.min < span.max < 1e300 or math.isclose(span.min, span.max, rel_tol=1e-9):
        findings.at_value(at, "a range needs finite ends, with `min` below `max`")
    elif span.log and span.min <= 0:
        findings.at_value((*at, "min"), "a logarithmic range starts above 0")
    if span.step is not None and not 0 < span.step < 1e300:
        findings.at_value((*at, "step"), "`step` must be above 0")
    elif span.step is not None and strategy != "grid":
        findings.at_key((*at, "step"), "only a grid uses `step`", "remove it, or list the values")
