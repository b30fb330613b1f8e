"""The intervals, against SciPy and their published formulas."""

import math

import numpy as np
import pytest
from scipy import stats

from pytest_modelval.judging.differences import difference_margins
from pytest_modelval.judging.intervals import Estimate, rows_needed
from pytest_modelval.records.summary import Design, Score
from pytest_modelval.spec.catalogue import METRICS

ACCURACY, MEAN_ERROR, R2 = METRICS["accuracy"], METRICS["mae"], METRICS["r2"]
ROUNDS = [0.71, 0.78, 0.74, 0.80, 0.69]


def design(scheme="holdout", rounds=1, rows=500, grouped=False):
    return Design(scheme, "", 0, rounds, rows, 3, test_rows=rows / 5, test_to_train=0.25, splits="s", grouped=grouped)


def proportion(hits, rows, scheme="holdout"):
    return Estimate(Score(hits / rows, rows=rows, trials=rows), design(scheme))


def over_rounds(values):
    return Estimate(Score(float(np.mean(values)), rows=500, rounds=list(values)), design("kfold", len(values)))


def limits(estimate, metric, level):
    margins = estimate.margins(metric, level)
    return estimate.value - margins.below, estimate.value + margins.above


@pytest.mark.parametrize(("hits", "rows"), [(0, 20), (1, 20), (81, 263), (20, 20)])
def test_a_proportion_has_the_limits_of_clopper_and_pearson(hits, rows):
    expected = stats.binomtest(hits, rows).proportion_ci(0.9, "exact")
    assert limits(proportion(hits, rows), ACCURACY, 0.95) == pytest.approx(tuple(expected))


def test_rows_that_are_left_out_singly_count_half():
    assert limits(proportion(80, 100, "loocv"), ACCURACY, 0.95) == limits(proportion(40, 50), ACCURACY, 0.95)


@pytest.mark.parametrize("repeats", [1, 4])
def test_rounds_have_the_corrected_t_of_nadeau_and_bengio_for_one_pass(repeats):
    values = ROUNDS * repeats
    margin = stats.t.ppf(0.95, len(values) - 1) * np.std(values, ddof=1) * math.sqrt(1 / 5 + 1 / 4)
    assert limits(over_rounds(values), R2, 0.95) == pytest.approx((np.mean(values) - margin, np.mean(values) + margin))


@pytest.mark.parametrize(("grouped", "factor"), [(False, 1), (True, math.sqrt(2))])
def test_the_jackknife_of_a_mean_is_its_standard_error(grouped, factor):
    values = np.random.default_rng(0).normal(size=20)
    blocks = [float(np.delete(values, row).mean()) for row in range(20)]
    margins = Estimate(Score(values.mean(), rows=20, blocks=blocks), design(grouped=grouped)).margins(R2, 0.95)
    assert margins.standard_error == pytest.approx(stats.sem(values) * factor)
    assert margins.below == pytest.approx(stats.t.ppf(0.95, 19) * stats.sem(values) * factor)


def test_the_limits_of_a_loss_stay_above_zero():
    low, high = limits(Estimate(Score(1.0, rows=4, blocks=[0.1, 1.3, 1.3, 1.3]), design()), MEAN_ERROR, 0.99)
    assert 0 < low < 1
    assert low * high == pytest.approx(1)


def test_scores_that_do_not_vary_have_no_interval():
    assert over_rounds([0.7] * 5).margins(R2, 0.95) is None


def test_pairing_leaves_only_the_spread_of_the_differences():
    gains = np.array([0.010, 0.012, 0.009, 0.011, 0.010])
    own, reference = over_rounds(ROUNDS + gains), over_rounds(ROUNDS)
    paired, unpaired = (difference_margins(own, reference, is_paired, R2, 0.95) for is_paired in (True, False))
    assert paired.below == pytest.approx(over_rounds(gains).margins(R2, 0.95).below)
    assert unpaired.below == pytest.approx(math.hypot(own.margins(R2, 0.95).below, reference.margins(R2, 0.95).above))


def test_the_rows_needed_are_the_fewest_that_suffice():
    estimate = proportion(90, 100)
    rows = rows_needed(estimate, estimate.margins(ACCURACY, 0.95), room=0.02, direction=-1, level=0.95)
    lowest = [stats.beta.ppf(0.05, 0.9 * count, 0.1 * count + 1) for count in (rows - 1, rows)]
    assert lowest[0] < 0.88 <= lowest[1]
