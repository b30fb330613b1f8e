"""Bounds with both an offset and slack, as in `baseline - 0.005 ± noise`."""

import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, answered, asserting
from scipy import stats

RIVALS = '[models.new]\npredicted = "new"\n[models.old]\npredicted = "old"\ngated = false'


@pytest.fixture
def increase(project):
    """Write two models' predictions, and return the rise in MAE with its margin at 99%."""
    rng = np.random.default_rng(0)
    old = rng.uniform(1, 2, 2000)
    new = old + rng.uniform(-0.2, 0.4, 2000)
    project.write(
        "data.csv",
        pd.DataFrame({"y": np.arange(2000) / 7, "old": np.arange(2000) / 7 + old, "new": np.arange(2000) / 7 + new}),
    )
    return np.mean(new - old), stats.t.ppf(0.99, 1999) * stats.sem(new - old)


@pytest.mark.parametrize(
    ("margin_count", "outcome", "used_slack"), [(-1, "passed", False), (0.9, "passed", True), (1.1, "failed", False)]
)
def test_only_a_change_significantly_beyond_the_offset_fails(project, increase, margin_count, outcome, used_slack):
    rise, margin = increase
    offset = rise - margin_count * margin
    verdict = project.one(DATA, RIVALS, asserting(f"mae <= old + {offset:.12f} ± noise"))
    assert (verdict.outcome, verdict.deciding.used_slack) == (outcome, used_slack)
    assert verdict.bound - verdict.deciding.reference == pytest.approx(offset + margin, rel=1e-3)


def test_the_change_that_is_caught_includes_the_offset(project, increase):
    verdict = project.one(DATA, RIVALS, asserting("mae <= old + 0.5 ± noise"))
    caught = 0.5 + increase[1] * (1 + stats.norm.ppf(0.8) / stats.t.ppf(0.99, 1999))
    assert {fact.heading: fact.text for fact in verdict.deciding.facts}["catches"].startswith(f"a rise of {caught:.3f}")
    assert "+ 0.5 + noise)" in verdict.reason


def test_percentages_are_of_the_number_itself(project):
    project.write("data.csv", answered(100, 20))
    assert project.one(DATA, GIVEN, asserting("accuracy >= 0.8 - 10% ± 5%")).bound == pytest.approx(0.68)


def test_slack_is_capped_by_the_distance_after_the_offset(project):
    project.write("data.csv", answered(20, 4))
    assert project.one(DATA, GIVEN, asserting("accuracy >= 0.8 + 0.16 ± noise")).bound == pytest.approx(0.94)


@pytest.mark.parametrize(
    ("bound", "message"),
    [
        ("0.8 ± noise - 0.1", "one `+` or `-`, and then one `±`"),
        ("0.8 - 0.1 - 0.1", "one `+` or `-`, and then one `±`"),
        ("0.8 - 0.1 ± 0.1 ± std", "one `+` or `-`, and then one `±`"),
        ("0.8 - std ± noise", "only one of `std` and `noise`"),
        ("0.8 - 0.5 ± 0.3", "cannot fail"),
        ("dummy - 0.6 ± 0.5", "a margin of 1.1 spans the whole range"),
    ],
)
def test_invalid_bounds_are_refused(project, bound, message):
    assert message in project.refusal(DATA, GIVEN, asserting(f"accuracy >= {bound}"))
