"""Metrics of one's own, timings and sizes."""

import pytest
from samples import DATA, GIVEN, IRIS, asserting, validation
from scipy import stats

SCORING = """
def seen(y_true, y_pred, sample_weight, size, scale):
    assert set(y_true) == {"no", "yes"} and y_pred.ndim == 1
    return scale * ((y_true == "no") * y_pred * size * sample_weight).sum()

def undefined(y_true, y_pred):
    return float("nan")
"""


def test_a_custom_metric_is_called_as_scikit_learns_are(project):
    project.write("scoring.py", SCORING)
    project.write("data.csv", "y,p,w,size\nno,0.5,2,10\nyes,0.1,1,20\nno,0.25,4,30\n")
    metric = '[metrics.mine]\nfunction = "scoring:{}"\nbetter = "lower"\nneeds = "probabilities"'.format
    tables = DATA, 'positive = "no"', '[model]\nprobabilities = { no = "p" }', "[thresholds]\nmine = 100"
    verdict = project.one(
        tables[0], 'weights = "w"', *tables[1:], metric("seen"), 'params.scale = 3\ncolumns = ["size"]'
    )
    assert (verdict.value, verdict.outcome) == (120, "failed")
    assert project.error(*tables, metric("undefined")) == "mine is undefined: it returned nan on 3 rows"
    assert "takes no `sample_weight`" in project.error(tables[0], 'weights = "w"', *tables[1:], metric("undefined"))


def test_timings_and_sizes_are_per_round(project):
    project.write(
        "slow.py",
        "import time\nfrom sklearn.dummy import DummyClassifier\nclass Slow(DummyClassifier):\n    def fit(self, x, y):\n        time.sleep(0.02)\n        return super().fit(x, y)",
    )
    fit, score, size = project.run(
        IRIS,
        '[model]\nestimator = "slow:Slow"',
        validation(folds=3),
        "[thresholds]\nfit_time = 0.01\nscore_time = 60\nsize = 50",
    )
    assert (fit.outcome, len(fit.rounds), len(score.rounds), size.rounds) == ("failed", 3, 3, [50, 50, 50])
    project.write("data.csv", "y,p\n0,0\n1,1\n")
    assert "needs a model that is fitted here" in project.error(DATA, GIVEN, "[thresholds]\nfit_time = 1")


MISS_RATE = '[metrics.miss_rate]\nfunction = "scoring:compute_miss_rate"\nbetter = "lower"\nneeds = "values"'


@pytest.fixture
def estimates(project):
    project.write("scoring.py", "def compute_miss_rate(y_true, y_pred): return (abs(y_true - y_pred) > 5).mean()")
    project.write(
        "data.csv", "y,p\n" + "".join(f"{index % 7},{index % 7 + 9 * (index % 5 == 0)}\n" for index in range(40))
    )


def test_bounded_metric_gets_no_tail_correction(project, estimates):
    tables = DATA, GIVEN, asserting("miss_rate <= 0.38 with 95% confidence"), MISS_RATE
    bounded, unbounded = project.one(*tables, "range = [0, 1]"), project.one(*tables, "range = [0, inf]")
    assert (bounded.value, bounded.outcome, unbounded.outcome) == (0.2, "passed", "failed")
    assert bounded.interval[1] == pytest.approx(stats.beta.ppf(0.95, 9, 32), abs=0.03)


def test_range_is_checked_against_values_and_bounds(project, estimates):
    tables = DATA, GIVEN, asserting("miss_rate <= 0.05"), MISS_RATE
    assert "returned 0.2, which is outside `metrics.miss_rate.range`" in project.error(*tables, "range = [0, 0.1]")
    assert "cannot fail" in project.refusal(*tables, "range = [0, 0.05]")
    assert "range must be [low, high] with low < high" in project.refusal(*tables, "range = [1, 0]")
