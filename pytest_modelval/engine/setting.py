"""Describes what was fitted, how, and on what."""

import contextlib
import platform
import re
import sys
from typing import NamedTuple

import numpy as np

from pytest_modelval.data.dataset import Dataset, digest
from pytest_modelval.engine.study import Study
from pytest_modelval.records.summary import Design
from pytest_modelval.sources import traits
from pytest_modelval.sources.base import Source
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.secrets import mask_object, masked
from pytest_modelval.spec.version import VERSION
from pytest_modelval.usercode.objects import parameters_of

_LIBRARIES = ("numpy", "pandas", "scipy", "sklearn")
_LONGEST_SETTING = 200


class Fingerprints(NamedTuple):
    """What a baseline compares, to tell whether two runs can be paired and what else has changed."""

    splits: str = ""
    features: str = ""


def fingerprints_of(study: Study, data: Dataset) -> Fingerprints:
    """Return the fingerprints of a study as some models see its data, if a threshold needs them."""
    if not study.needs.data_fingerprint:
        return Fingerprints()
    splits = _splits_fingerprint(study)
    if any(model.source.runs_a_model for model in study.job.models.values()):
        with contextlib.suppress(GateError):  # a column that no model reads may be unreadable
            return Fingerprints(splits, data.fingerprint())
    return Fingerprints(splits)


def _splits_fingerprint(study: Study) -> str:
    data = study.data
    validation = study.job.validation
    labels = data.classes.names if data.classes else None
    way = validation.scheme, study.job.block_seed, validation.estimate or "oob", study.is_pooled
    of_task = [one for one in (data.queries, data.series, validation.season) if one is not None]
    return digest(data.target, labels, data.weights, study.units, way, study.splits.fingerprint(), *of_task)


def design_of(study: Study, source: Source, sizes: list[tuple[int, int]], fingerprints: Fingerprints) -> Design:
    """Return the rows and splits behind a model's scores. `sizes` has each round's training and scored rows."""
    data = source.data
    validation = study.job.validation
    splits = study.splits
    trained, scored = np.array(sizes or [(len(splits[0][0]), len(splits[0][1]))]).T
    is_pooled_by_choice = validation.is_pooled and not validation.facts.is_always_pooled and splits.rounds > 1
    positive = data.classes.positive if data.classes else None
    return Design(
        scheme=validation.scheme or "holdout",
        description=f"{splits.description}, pooled" if is_pooled_by_choice else splits.description,
        seed=validation.seed,
        rounds=splits.rounds,
        rows=len(data),
        features=data.feature_count if source.model.source.runs_a_model else 0,
        test_rows=round(float(scored.mean()), 6),
        test_to_train=round(float((scored / trained).mean()), 9),
        splits=fingerprints.splits,
        data=fingerprints.features,
        grouped=study.independent_units is not None,
        unit=study.unit,
        positive=data.classes.names[positive] if data.classes and positive is not None else None,
        block_seed=None if study.job.block_seed == validation.seed else study.job.block_seed,
    )


def settings_of(source: Source) -> dict[str, str]:
    """Return the settings that differ from their defaults, for telling what changed since a baseline."""
    model = source.model
    estimators = source.estimators
    keys = ("cutoff", "preprocess", "early_stopping", "fit_params", "classes")
    settings: dict[str, object] = {key: getattr(model, key) for key in keys if getattr(model, key)}
    if not model.source.trains:
        settings |= model.params
    if model.search:
        settings["search"] = f"{model.search.strategy}: {model.search.space}"
    for estimator in estimators:
        defaults = {key: repr(parameter.default) for key, parameter in parameters_of(type(estimator)).items()}
        own = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else model.params
        prefix = f"{type(estimator).__name__}." if len(estimators) > 1 else ""
        settings |= {prefix + key: value for key, value in own.items() if repr(value) != defaults.get(key, "None")}
    return {key: _on_one_line(value) for key, value in sorted(settings.items())}


def _on_one_line(value: object) -> str:
    without_addresses = re.sub(r" at 0x\w+", "", masked(str(mask_object(value))))
    return " ".join(without_addresses.split())[:_LONGEST_SETTING]


def versions_of(source: Source) -> dict[str, str]:
    """Return the versions of Python and of the libraries that a model's scores depend on."""
    used = {_package_of(member) for estimator in source.estimators for member in traits.family(estimator)}
    libraries = sorted({*_LIBRARIES, *used} if source.estimators else _LIBRARIES[:2])
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in libraries}
    versions = {name.replace("sklearn", "scikit-learn"): str(version) for name, version in found.items() if version}
    return {"python": platform.python_version(), "pytest-modelval": VERSION, **versions}


def _package_of(estimator: object) -> str:
    return getattr(estimator, "stands_for", None) or traits.package_of(estimator)


def notes_on_features(study: Study, source: Source) -> list[str]:
    """Name the columns that a model sees, or does not, where the file's lists may suggest otherwise."""
    job = study.job
    model = source.model
    table = study.data.table
    columns = model.view_of(job.dataset)
    if columns.features is not None:
        return []
    ignored = set(map(table.lookup, columns.ignore))
    given = dict.fromkeys(table.lookup(name) for other in job.models.values() for name in other.dataset_columns)
    notes = []
    if model.source.trains and (withheld := [column for column in given if column and column not in ignored]):
        notes.append(f"not among its features, since another model's predictions are there: {listing(withheld)}")
    if restored := [name for name in job.dataset.ignore if table.lookup(name) in source.data.features.values()]:
        notes.append(f"among its features, since its own `ignore` replaces the data set's: {listing(restored)}")
    return notes
