"""Limits that apply to a whole file, across its cases."""

import pytest
from samples import ACCURACY, DATA, GIVEN, LOGISTIC, labelled, validation

from pytest_modelval.spec import limits


def make_cases(count, key="validation.seed"):
    return "\n".join(f"[cases.c{index}]\n{key} = {index + 100}" for index in range(count))


def test_stated_fits_of_all_cases_count_toward_the_limit(project):
    message = project.refusal(DATA, LOGISTIC, validation(scheme="subsample", rounds=90_000), ACCURACY, make_cases(30))
    assert "this file would need 2,700,000 fits or more; the limit is 2,000,000" in message


@pytest.mark.parametrize(
    ("key", "outcomes"), [("validation.seed", ["error"] * 3), ("dataset.max_rows", ["failed", "failed", "error"])]
)
def test_fits_that_depend_on_the_data_count_toward_the_limit(project, monkeypatch, key, outcomes):
    monkeypatch.setattr(limits, "FITS", 50)
    project.write("data.csv", labelled(20))
    verdicts = project.run(
        DATA, LOGISTIC, validation(scheme="loocv"), "[thresholds]\naccuracy = 0.99", make_cases(3, key)
    )
    assert [verdict.outcome for verdict in verdicts] == outcomes
    assert verdicts[-1].reason.startswith("this file would need 60 fits; the limit is 50")


@pytest.mark.parametrize(("case_count", "model_count", "total"), [(1000, 100, "50,000,000"), (0, 201, "100,500")])
def test_product_of_cases_models_and_thresholds_is_limited(project, case_count, model_count, total):
    models = [GIVEN.replace("model", f"models.m{index}") for index in range(model_count)]
    thresholds = [f't{index} = "accuracy >= 0.6"' for index in range(500)]
    message = project.refusal(DATA, *models, "[thresholds]", *thresholds, make_cases(case_count))
    assert f"cases × models × thresholds is {total}, which exceeds the limit of 100,000 tests" in message
