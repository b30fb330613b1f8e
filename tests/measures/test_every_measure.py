"""What every family of metrics must do. `test_formulas.py` checks the numbers themselves."""

import math

import pytest
from samples import DATA, LINEAR, LOGISTIC, labelled, measured, over_time, queried, validation

from pytest_modelval.measures import MEASURES
from pytest_modelval.spec.catalogue import METRICS

MIXTURE = '[model]\nestimator = "sklearn.mixture.GaussianMixture"\nparams = { n_components = 2 }'
MORE = "[perturbations.more]\nadd = { x0 = 1 }"
BANDED = """
from sklearn.linear_model import LinearRegression

class Banded(LinearRegression):
    def predict_interval(self, x):
        return self.predict(x) - 1, self.predict(x) + 1
"""
FAMILIES = [[METRICS[name] for name in measure.names] for measure in MEASURES if measure.names]
GATES = {
    "classification": (labelled(), 'positive = "yes"', LOGISTIC),
    "regression": (measured(120), "", '[model]\nestimator = "banded:Banded"'),
    "ranking": (queried(80), 'query = "qid"', LINEAR),
    "forecasting": (over_time(), 'time = "day"\nseries = "shop"', LINEAR),
    "clustering": (labelled(), "", MIXTURE),
}
ARGUMENTS = {
    "positive": "(2)",
    "share": "(0.5)",
    "quantile": "(0.5)",
    "whole": "(1)",
    "power": "(1.5)",
    "name": "(other)",
    "perturbation": "(more)",
    None: "",
}


@pytest.fixture(params=FAMILIES, ids=lambda family: family[0].name)
def family(request):
    return request.param


def assertion_on(metric):
    operator = "<=" if metric.better == "lower" else ">="
    bound = 0.99 if metric.doubted else 0.25 if metric.high > 0 else -0.25
    return f"{metric.name}{ARGUMENTS[metric.argument]}{'[x0]' * metric.per_column} {operator} {bound}"


def verdicts(project, family, by=""):
    rows, keys, model = GATES[family[0].task or "classification"]
    project.write("data.csv", rows.assign(site="only"))
    project.write("banded.py", BANDED)
    lines = [f'{metric.name} = "{assertion_on(metric)}{by}"' for metric in family]
    scheme = validation(
        scheme="holdout", test_size=0.5, **({} if keys.startswith(("time", "query")) else {"shuffle": False})
    )
    other = model.replace("[model]", "[models.other]") + '\ngated = false\nfeatures = ["x0"]'
    models = model.replace("[model]", "[models.it]"), other
    return project.run(DATA, keys, 'ignore = ["site"]', *models, scheme, MORE, "[thresholds]", *lines)


def test_each_metric_of_the_catalogue_is_in_one_family():
    assert sorted(name for measure in MEASURES for name in measure.names) == sorted(METRICS)


def test_each_value_is_finite_and_within_the_stated_range(project, family):
    for metric, verdict in zip(family, verdicts(project, family), strict=True):
        assert verdict.outcome in ("passed", "failed"), verdict.message
        assert math.isfinite(verdict.value)
        assert metric.low <= verdict.value <= metric.high


def test_a_value_does_not_depend_on_what_else_is_asked(project, family):
    together = verdicts(project, family)
    for metric in family:
        (alone,) = verdicts(project, [metric])
        assert alone.value > 0 if metric.is_timing else alone.value == together[f"it::{metric.name}"].value


@pytest.mark.parametrize(
    "family",
    [family for family in FAMILIES if family[0].scope == "rows"],
    ids=lambda family: family[0].name,
)
def test_a_slice_of_all_rows_scores_as_all_rows_do(project, family):
    whole = [verdict.value for verdict in verdicts(project, family)]
    assert [verdict.value for verdict in verdicts(project, family, by=" by site")] == pytest.approx(whole)
