"""Reads a gate file into a `Spec`, or raises every problem that it has."""

import dataclasses
import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from pytest_modelval.spec import rules
from pytest_modelval.spec.cases import attributed, documents_by_case
from pytest_modelval.spec.catalogue import Metric, with_custom
from pytest_modelval.spec.document import Document, read_document
from pytest_modelval.spec.fit_limit import check_fit_count, count_min_fits
from pytest_modelval.spec.positions import KeyPath
from pytest_modelval.spec.problems import GateError, MalformedGate, Problem
from pytest_modelval.spec.schemes import ALL_ROWS, HOLDOUT, SchemeEntry, default_scheme
from pytest_modelval.spec.shapes import Findings, convert
from pytest_modelval.spec.tables import Against, CustomMetric, DatasetTable, GateTable, Model, Perturbation, Validation
from pytest_modelval.spec.thresholds import Threshold, read_threshold

SUFFIX = ".modelval.toml"
SOLE_MODEL = "model"
# After a model's name, or alone for the data set's own features: the name under which checks of data are measured.
DATA = "::data"


@dataclass(frozen=True)
class Check:
    """One threshold applied to one model: one test."""

    model: str
    threshold: Threshold
    name: str
    measured_as: str  # the model, or for a check of data the rows as it sees them


@dataclass(frozen=True)
class Spec:
    """A gate file, or one of its cases, that has been read and checked."""

    document: Document
    dataset: DatasetTable
    models: dict[str, Model]
    validation: Validation  # with the scheme filled in; None there means that all rows are scored once
    thresholds: list[Threshold]
    custom_metrics: dict[str, CustomMetric]
    metrics: dict[str, Metric]
    perturbations: dict[str, Perturbation]  # those that a threshold names
    marks: list[str]
    depends_on: list[str] | None
    has_named_models: bool
    against: Against
    revisions: dict[str, str]  # for each reference that has a `revision`, that git revision
    case: str | None = None
    similar_case_count: int = 1  # the file's cases that have this one's `workload_key`

    @cached_property
    def workload_key(self) -> str:
        """Equal for cases that need the same number of fits."""
        models = [(model.source.trains, model.gated, model.search) for model in self.models.values()]
        thresholds = [(one.assertion.measure.metric, one.assertion.reference, one.skip) for one in self.thresholds]
        return repr(
            (replace(self.dataset, features=None, ignore=[]), replace(self.validation, seed=0), models, thresholds)
        )

    @property
    def file(self) -> str:
        return self.document.files[0]

    @property
    def id(self) -> str:
        """What tells it from every other gate of a run."""
        return joined_id(self.file, self.case)

    @property
    def checks(self) -> list[Check]:
        models = self.models or {SOLE_MODEL: Model()}
        gated = (name for name, model in models.items() if model.gated)
        return [self._check(name, models[name], threshold) for name in gated for threshold in self.thresholds]

    def _check(self, name: str, model: Model, threshold: Threshold) -> Check:
        measured_as = name
        if self.metrics[threshold.assertion.measure.metric].checks_data:
            measured_as = name + DATA if model.has_own_columns else DATA
        own_id = joined_id(self.case, name if self.has_named_models else None, threshold.name)
        return Check(name, threshold, own_id, measured_as)

    @property
    def checks_to_judge(self) -> list[Check]:
        return [check for check in self.checks if check.threshold.skip is None]

    def min_slice_of(self, threshold: Threshold) -> int:
        """Return the fewest distinct rows on which a threshold judges a slice."""
        return threshold.min_slice or self.validation.min_slice

    def model_path(self, name: str) -> KeyPath:
        """Return the keys that lead to a model's table."""
        return ("models", name) if self.has_named_models else ("model",)


def joined_id(*names: str | None) -> str:
    """Return those of the names that are given, as pytest writes a node's id."""
    return "::".join(filter(None, names))


def read_specs(file: str | os.PathLike[str], shared_metrics: dict[str, CustomMetric] | None = None) -> list[Spec]:
    """Read and check a gate file, without running any code that it names. It gives one spec for each case."""
    return specs_of(read_document(os.path.abspath(file)), shared_metrics)


def specs_of(whole: Document, shared_metrics: dict[str, CustomMetric] | None = None) -> list[Spec]:
    """Check a gate's tables, and return one spec for each case."""
    documents = documents_by_case(whole)
    specs = []
    problems: dict[Problem, list[str | None]] = {}
    for case, document in documents.items():
        try:
            specs.append(spec_of(document, shared_metrics or {}, case))
        except MalformedGate as error:
            for problem in error.problems:
                problems.setdefault(problem, []).append(case)
    if problems:
        raise MalformedGate(attributed(problems, len(documents)))
    if len(specs) == 1:
        return specs
    _check_total_fits(whole, specs)
    counts = Counter(spec.workload_key for spec in specs)
    return [dataclasses.replace(spec, similar_case_count=counts[spec.workload_key]) for spec in specs]


def _check_total_fits(document: Document, specs: list[Spec]) -> None:
    fit_count = 0
    for spec in specs:
        metrics = [spec.metrics[one.assertion.measure.metric] for one in spec.thresholds if one.skip is None]
        if metrics := [metric for metric in metrics if not metric.checks_data]:
            references = {threshold.assertion.reference for threshold in spec.thresholds}
            models = (model for name, model in spec.models.items() if model.gated or name in references)
            fit_count += sum(count_min_fits(model, spec.validation.stated_rounds, metrics) for model in models)
    try:
        check_fit_count(fit_count, is_lower_bound=True)
    except GateError as error:
        findings = Findings(document)
        findings.at_key(("cases",), *str(error).split("\n"))
        raise MalformedGate(findings.problems) from None


def spec_of(document: Document, shared_metrics: dict[str, CustomMetric], case: str | None) -> Spec:
    """Check a document that has no cases left."""
    findings = Findings(document)
    table = convert(document.content, GateTable, (), findings) or GateTable()
    for name, metric in table.metrics.items():
        rules.check_metric_name(name, findings)
        if metric.range_problem:
            findings.at_value(("metrics", name, "range"), metric.range_problem)
    custom = shared_metrics | table.metrics
    metrics = with_custom(custom | _placeholders(document, custom))
    revisions = _read_revisions(table, findings)
    reference_names = list(table.models)
    table = replace(table, models={name: model for name, model in table.models.items() if name not in revisions})
    models = _read_models(table, findings)
    fits_here = any(model.source.trains for model in models.values())
    rules.check_dataset(table.dataset, fits_here, findings)
    scheme = _read_scheme(table, models, findings)
    rules.check_season(table.validation, scheme, table.dataset, findings)
    for name, model in models.items():
        at: KeyPath = ("models", name) if table.models else ("model",)
        rules.check_model(model, table.dataset, at, findings)
        if model.search:
            rules.check_search(model.search, metrics, (*at, "search"), findings)
            models[name] = _with_inner_scheme(model, scheme, table.dataset, (*at, "search", "validation"), findings)
    for index, pattern in enumerate(table.cache.depends_on or []):
        rules.check_path(pattern, ("cache", "depends_on", index), findings)
    rules.check_against(table.against, findings)
    if not table.thresholds and findings.intact("thresholds"):
        findings.at_key(
            ("thresholds",),
            "this file has no thresholds, so it would judge nothing",
            "add [thresholds] with, say, accuracy = 0.9",
        )
    for name, perturbation in table.perturbations.items():
        rules.check_perturbation(name, perturbation, reference_names, findings)
    names = reference_names, _names_in(document, "perturbations")
    read = (read_threshold(name, entry, metrics, *names, findings) for name, entry in table.thresholds.items())
    thresholds = list(filter(None, read))
    in_use = {name for one in thresholds for name in (one.assertion.under, one.assertion.measure.perturbation)}
    needs_a_model = not thresholds or not all(metrics[one.assertion.measure.metric].checks_data for one in thresholds)
    is_unreadable = table.thresholds and not thresholds
    if needs_a_model and not (models or is_unreadable) and findings.intact("model") and findings.intact("models"):
        findings.at_key(("model",), "this file has no [model]", "only checks of the data, such as psi[*], need none")
    if findings.problems:
        raise MalformedGate(findings.problems)
    return Spec(
        document=document,
        dataset=table.dataset,
        models=models,
        validation=replace(table.validation, scheme=scheme.name),
        thresholds=thresholds,
        custom_metrics=custom,
        metrics=metrics,
        perturbations={name: one for name, one in table.perturbations.items() if name in in_use},
        marks=table.marks,
        depends_on=table.cache.depends_on,
        has_named_models=bool(table.models),
        against=table.against,
        revisions=revisions,
        case=case,
    )


def _placeholders(document: Document, custom: dict[str, CustomMetric]) -> dict[str, CustomMetric]:
    """Stand-ins for malformed metrics, so that the thresholds on them are not reported as well."""
    return {name: CustomMetric("", "higher", "labels") for name in _names_in(document, "metrics") if name not in custom}


def _names_in(document: Document, key: str) -> list[str]:
    """Those of malformed tables too."""
    declared = document.content.get(key)
    return list(declared) if isinstance(declared, dict) else []


def _read_revisions(table: GateTable, findings: Findings) -> dict[str, str]:
    if table.model and table.model.revision:
        findings.at_key(
            ("model", "revision"), "a `revision` is a reference", "move it to a table such as [models.release]"
        )
    revisions = {name: model.revision for name, model in table.models.items() if model.revision}
    for name in revisions:
        rules.check_model_name(name, findings)
        if name == SOLE_MODEL and table.model:
            findings.at_key(("models", name), f"`{name}` is the name of [model]", "give the reference another name")
        for key, value in findings.document.content["models"][name].items():
            if key != "revision" and (key, value) != ("gated", False):
                problem = f"`{key}` cannot be set beside `revision`, whose gate file defines a reference"
                findings.at_key(("models", name, key), problem, "remove it")
    return revisions


def _read_models(table: GateTable, findings: Findings) -> dict[str, Model]:
    if table.model and table.models:
        findings.at_key(("model",), "[models.NAME] tables replace [model]", "give this model a name too")
    for name in table.models:
        rules.check_model_name(name, findings)
    models = dict(table.models) or ({SOLE_MODEL: table.model} if table.model else {})
    if models and not any(model.gated for model in models.values()):
        findings.at_key(("models" if table.models else "model",), "no model is gated, so this file would judge nothing")
    return models


def _read_scheme(table: GateTable, models: dict[str, Model], findings: Findings) -> SchemeEntry:
    dataset = table.dataset
    validation = table.validation
    at = ("validation",)
    scheme = validation.facts
    is_sound = all(findings.intact(name) for name in ("dataset", "model", "models")) and bool(models)
    only_scored = is_sound and not any(model.source.trains for model in models.values())
    if not (models or dataset.time or dataset.groups or validation.folds):
        only_scored = True  # with nothing to divide them by, all rows are checked
    if dataset.test is not None:
        scheme = _scheme_for_test_file(dataset, validation, findings)
    elif validation.scheme and only_scored and any(model.source.needs_unseen_rows for model in models.values()):
        findings.at_value(
            (*at, "scheme"),
            "a fitted model is scored as it is, so resampling would not validate it",
            "remove `scheme`, or set `refit = true` on the model",
        )
    elif validation.scheme is None and not only_scored:
        scheme = default_scheme(rows_have_an_order=bool(dataset.time))
    if scheme.scores_out_of_bag and (dataset.groups or dataset.time or dataset.query):
        findings.at_value(
            (*at, "scheme"), "an ensemble's own bootstrap ignores `groups`, `query` and `time`", 'use "bootstrap"'
        )
    if validation.scheme or findings.intact("dataset"):
        rules.check_splitting(validation, scheme, at, findings)
    return scheme


def _scheme_for_test_file(dataset: DatasetTable, validation: Validation, findings: Findings) -> SchemeEntry:
    if validation.scheme and not validation.facts.is_one_split:
        problem = f"the {validation.scheme} scheme would not use `dataset.test`"
        findings.at_value(("validation", "scheme"), problem, "remove one of them")
    elif validation.test_size is not None:
        findings.at_key(("validation", "test_size"), "`dataset.test` already gives the test rows")
    if not (dataset.path or dataset.builtin or dataset.loader):
        return ALL_ROWS
    return validation.facts if validation.scheme else HOLDOUT


def _with_inner_scheme(
    model: Model, outer: SchemeEntry, dataset: DatasetTable, at: KeyPath, findings: Findings
) -> Model:
    assert model.search
    inner = model.search.validation
    scheme = inner.facts if inner.scheme else default_scheme(outer.is_chronological or bool(dataset.time))
    rules.check_splitting(inner, scheme, at, findings)
    if outer.is_chronological and (scheme.trains_on_the_future or inner.shuffle):
        findings.at_key(at, "these inner splits would train on the future", 'use scheme = "timeseries" or "holdout"')
    inner = replace(inner, scheme=scheme.name, folds=inner.folds or scheme.default_inner_folds)
    if scheme.is_one_split and outer.is_chronological:
        inner = replace(inner, shuffle=False)
    return replace(model, search=replace(model.search, validation=inner))
