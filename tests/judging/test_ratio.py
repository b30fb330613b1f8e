"""`ratio(selection_rate) >= 0.8 by sex`"""

import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, asserting
from scipy.stats.contingency import relative_risk


def selected(project, **groups):
    """For each group, how many of how many rows are selected."""
    parts = [pd.DataFrame({"group": name, "p": np.arange(rows) < hits}) for name, (hits, rows) in groups.items()]
    rows = pd.concat(parts).astype({"p": int})
    project.write("data.csv", rows.assign(y=np.arange(len(rows)) % 2))


def ratio(project, bound=">= 0.8"):
    return project.one(DATA, GIVEN, asserting(f"ratio(selection_rate) {bound} by group"))


def test_it_is_the_lowest_slice_over_the_highest(project):
    selected(project, a=(30, 100), b=(50, 100), c=(80, 200))
    verdict = ratio(project)
    assert verdict.headline == "ratio(selection_rate) 0.600 is below 0.800 by 0.200"
    assert "  lowest          group == 'a': 0.300 on 100 rows" in verdict.message


def test_its_limits_are_close_to_those_of_a_relative_risk(project):
    selected(project, a=(600, 2000), b=(800, 2000))
    expected = relative_risk(600, 2000, 800, 2000).confidence_interval(0.9)
    assert ratio(project, ">= 0.7 with 95% confidence").interval == pytest.approx(tuple(expected), abs=0.003)


def test_a_small_slice_that_may_be_the_lowest_holds_the_limit_down(project):
    selected(project, a=(950, 2000), b=(1000, 2000))
    assert ratio(project, ">= 0.8 with 95% confidence").outcome == "passed"
    selected(project, a=(950, 2000), b=(1000, 2000), c=(15, 31))
    assert ratio(project, ">= 0.8 with 95% confidence").outcome == "failed"


def test_noise_cannot_excuse_a_slice_that_is_never_selected(project):
    selected(project, a=(0, 30), b=(3, 30))
    verdict = ratio(project, ">= 0.8 ± noise")
    assert (verdict.value, verdict.bound, verdict.outcome) == (0, pytest.approx(0.7), "failed")


def test_it_is_undefined_where_no_slice_scores_or_one_is_negative(project):
    selected(project, a=(0, 40), b=(0, 40))
    assert ratio(project).reason == "ratio(selection_rate) is undefined: every slice scores 0"
    project.write(
        "data.csv", pd.DataFrame({"y": [1, 2] * 40, "p": [1, 2] * 20 + [2, 1] * 20, "g": [0] * 40 + [1] * 40})
    )
    assert "is below zero" in project.error(DATA, GIVEN, asserting("ratio(r2) >= 0.8 by g"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("ratio(recall) >= 0.8", "needs `by`"), ("ratio(rmse) <= 1.25 by group", "lies between 0 and 1")],
)
def test_a_ratio_that_means_nothing_is_refused(project, text, complaint):
    assert complaint in project.refusal(DATA, GIVEN, asserting(text))


def test_a_metric_of_ones_own_may_be_called_ratio(project):
    selected(project, a=(30, 100))
    metric = '[metrics.ratio]\nfunction = "sklearn.metrics:accuracy_score"\nbetter = "higher"\nneeds = "labels"'
    assert project.value(DATA, GIVEN, metric, "[thresholds]\nratio = 0.4") == 0.5
