"""`disparity` and `ratio` are paired with a reference's."""

import math

import numpy as np
import pandas as pd
import pytest
from samples import DATA, asserting
from scipy import stats

from pytest_modelval.judging.across_slices import Uncertain
from pytest_modelval.judging.margins import Margins
from pytest_modelval.judging.paired_slices import PairedSlice, compute_disparity_margins, compute_ratio_margins

RIVALS = '[models.new]\npredicted = "new"\n[models.old]\npredicted = "old"\ngated = false'


def make_slices(new_scores, old_scores, own_margin=0.05, paired_margin=0.01):
    own, paired = (Margins(size, size, "method", size / 2) for size in (own_margin, paired_margin))
    return [
        PairedSlice(Uncertain(new, own), Uncertain(old, own), paired)
        for new, old in zip(new_scores, old_scores, strict=True)
    ]


def test_the_same_extremes_take_the_paired_margins():
    margins = compute_disparity_margins(make_slices([0.9, 0.5], [0.9, 0.6]))
    assert (margins.below, margins.above) == pytest.approx([math.hypot(0.01, 0.01)] * 2)


def test_extremes_that_change_places_take_both_models_own_margins():
    margins = compute_disparity_margins(make_slices([0.5, 0.9], [0.9, 0.6]))
    assert margins.below == pytest.approx(math.hypot(0.1, 0.1))


def test_a_slice_that_may_be_the_references_lowest_widens_the_margin():
    margins = compute_disparity_margins(make_slices([0.9, 0.5, 0.61], [0.9, 0.6, 0.61]))
    assert margins.below == pytest.approx(math.hypot(0.01, 0.05, 0.05) - 0.01)


def test_a_ratio_is_paired_on_the_log_scale_unless_a_score_is_zero():
    margins = compute_ratio_margins(make_slices([1.0, 0.5], [1.0, 0.5]))
    assert margins.above == pytest.approx(0.5 * math.expm1(math.hypot(0.01, 0.02)))
    assert compute_ratio_margins(make_slices([1.0, 0.0], [1.0, 0.5])) is None


def test_the_slack_of_a_disparity_in_means_is_that_of_a_difference_in_differences(project):
    rng = np.random.default_rng(0)
    side, y = np.arange(2000) % 2, rng.normal(size=2000)
    old = rng.uniform(1, 3, 2000) + side
    change = rng.uniform(-0.1, 0.1, 2000) + 0.02 * side
    project.write("data.csv", pd.DataFrame({"y": y, "side": side, "old": y + old, "new": y + old + change}))
    verdict = project.one(DATA, RIVALS, asserting("disparity(mae) <= old ± noise by side"))
    expected = stats.t.ppf(0.99, 999) * math.hypot(*(stats.sem(change[side == one]) for one in (0, 1)))
    assert (verdict.outcome, verdict.bound - verdict.deciding.reference) == (
        "failed",
        pytest.approx(expected, rel=1e-3),
    )


@pytest.mark.parametrize("assertion", ["disparity(accuracy) <= old", "ratio(accuracy) >= old"])
@pytest.mark.parametrize(("lost_count", "outcome"), [(0, "passed"), (2, "passed"), (20, "failed")])
def test_a_few_rows_lost_in_the_worst_slice_are_detected(project, assertion, lost_count, outcome):
    index = np.arange(1000)
    y, side = index % 2, index // 500
    old = y ^ ((index < 150) | (index >= 950))
    new = old ^ ((index >= 150) & (index < 150 + lost_count))
    project.write("data.csv", pd.DataFrame({"y": y, "side": side, "old": old, "new": new}))
    assert project.one(DATA, RIVALS, asserting(f"{assertion} ± noise by side")).outcome == outcome
