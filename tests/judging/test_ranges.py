"""`0.8 <= accuracy <= 0.9`"""

import pytest
from samples import DATA, GIVEN, answered, asserting
from scipy import stats


@pytest.fixture(autouse=True)
def _data(project):
    project.write("data.csv", answered(200, wrong=34, side=["left"] * 100 + ["right"] * 100))


@pytest.mark.parametrize(
    ("text", "headline"),
    [
        ("0.7 <= accuracy <= 0.99", "accuracy 0.830 meets >= 0.700"),
        ("0.5 <= accuracy <= 0.95", "accuracy 0.830 meets <= 0.950"),
        ("0.5 <= accuracy <= 0.7", "accuracy 0.830 is above 0.700 by 0.130"),
        ("0.95 ≥ accuracy ≥ 0.9", "accuracy 0.830 is below 0.900 by 0.070"),
        ("0.83 < accuracy < 0.9", "accuracy 0.830 is not above 0.830"),
        ("0.83 <= accuracy <= 0.83", "accuracy 0.830 meets >= 0.830"),
        ("0.1 <= accuracy <= 1", "accuracy 0.830 meets >= 0.100"),
        ("0 <= error_rate <= 0.9", "error_rate 0.170 meets <= 0.900"),
        ("10 <= errors <= 1000", "errors 34 meets >= 10"),
    ],
)
def test_the_nearer_end_is_the_bound(project, text, headline):
    verdict = project.one(DATA, GIVEN, asserting(text))
    assert (verdict.headline, bool(verdict)) == (headline, "meets" in headline)


def test_with_confidence_both_limits_lie_inside(project):
    low, high = stats.binomtest(166, 200).proportion_ci(0.9, "exact")
    for ends, outcome, margin in [
        ((0.7, 0.9), "passed", 0.9 - high),
        ((0.8, 0.9), "failed", low - 0.8),
        ((0.7, 0.85), "failed", 0.85 - high),
    ]:
        verdict = project.one(DATA, GIVEN, asserting("{} <= accuracy <= {} with 95% confidence".format(*ends)))
        assert (verdict.outcome, verdict.margin) == (outcome, pytest.approx(margin))


def test_each_slice_has_its_own_nearer_end(project):
    verdict = project.one(DATA, GIVEN, asserting("0.6 <= accuracy <= 0.9 by side"))
    assert (verdict.operator, verdict.bound) == ("<=", 0.9)
    assert verdict.message.splitlines()[5:8] == [
        "                           rows  value     bound",
        "  side == 'right'  failed   100  1.000  <= 0.900",
        "  side == 'left'   passed   100  0.660  >= 0.600",
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("0.9 <= accuracy <= 0.8", "nothing lies in this range"),
        ("0.8 < accuracy <= 0.8", "nothing lies in this range"),
        ("0.8 <= accuracy >= 0.7", "point the same way"),
        ("0.8 <= accuracy", "a range is written 0.8 <= accuracy <= 0.95"),
        ("0.8 <= accuracy <= baseline", "a range lies between two numbers"),
        ("0.8 <= accuracy <= 0.9 ± std", "takes no slack"),
        ("0 <= accuracy <= 1", "cannot fail"),
        ("80 <= accuracy <= 90", "did you mean 0.8?"),
        ("0.8 <= accuracy <= 90", "did you mean 0.9?"),
    ],
)
def test_a_range_that_means_nothing_is_refused(project, text, complaint):
    assert complaint in project.refusal(DATA, GIVEN, asserting(text))
