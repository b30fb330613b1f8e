"""Forecasts of many series, and prediction intervals."""

import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, LINEAR, OF_SERIES, X, asserting, measured, over_time, validation
from sklearn.linear_model import LinearRegression

WEEKLY = validation(season=7)
MASE = asserting("mase <= 0.1")


def scaled(history, later, predicted, season):
    scales = history.groupby("shop")["y"].apply(lambda own: own.diff(season).abs().mean())
    return ((later["y"] - predicted).abs() / later["shop"].map(scales)).mean()


@pytest.fixture
def sets(project):
    """Series of unequal lengths, in no order."""
    rows = over_time().query("day >= 3 or shop != 'shop 2'")
    history, later = rows[rows["day"] < 30], rows[rows["day"] >= 30].assign(p=lambda own: 10 + own["x0"])
    project.write("data.csv", history.sample(frac=1, random_state=0))
    project.write("test.csv", later.sample(frac=1, random_state=0))
    return history, later


def test_each_error_is_scaled_by_its_own_series(project, sets):
    history, later = sets
    value = project.value(OF_SERIES, 'test = "test.csv"', GIVEN, WEEKLY, MASE)
    assert value == pytest.approx(scaled(history, later, later["p"], 7))


def test_each_round_is_scaled_by_its_own_training_rows(project):
    project.write("data.csv", rows := over_time())
    expected = []
    for start in (10, 20, 30):
        history, later = rows[rows["day"] < start], rows[rows["day"].between(start, start + 9)]
        expected.append(scaled(history, later, LinearRegression().fit(history[X], history["y"]).predict(later[X]), 1))
    assert project.one(OF_SERIES, LINEAR, validation(scheme="timeseries", folds=3), MASE).rounds == pytest.approx(
        expected
    )


def test_the_dummy_repeats_each_series_last_season(project, sets):
    history, later = sets
    known = history.set_index(["shop", "day"])["y"]
    repeated = [known[shop, 23 + (day - 30) % 7] for shop, day in zip(later["shop"], later["day"], strict=True)]
    verdict = project.one(OF_SERIES, 'test = "test.csv"', GIVEN, WEEKLY, asserting("mae < dummy"))
    assert verdict.deciding.reference == pytest.approx((later["y"] - repeated).abs().mean())


def test_the_horizon_counts_instants_since_training_ended(project, sets):
    _, later = sets
    value = project.value(OF_SERIES, 'test = "test.csv"', GIVEN, asserting("mae < 9 where horizon <= 5"))
    assert value == pytest.approx((later["y"] - later["p"])[later["day"] <= 34].abs().mean())


def test_a_failure_names_the_worst_series_and_the_error_by_horizon(project, sets):
    threshold = asserting("mase <= 0.45 with 95% confidence")
    assert project.one(OF_SERIES, 'test = "test.csv"', GIVEN, WEEKLY, threshold).message == (
        """\
mase 0.426 may be above 0.450: its 95% limit is 0.518

  g.modelval.toml:12   it = "mase <= 0.45 with 95% confidence"
  given predictions `p`, given test file, seed 0, 237 rows

  worst series  rows   mase    mae    bias
  shop 4          10  0.535  1.494   0.038
  shop 3          10  0.509  1.292  -0.318
  shop 5          10  0.398  1.511   1.120
  shop 1          10  0.388  1.223   0.119
  shop 0          10  0.370  1.098   0.892

  horizon  rows   mase    mae    bias
  1 to 2     12  0.345  1.020  -0.183
  3 to 4     12  0.304  0.900   0.519
  5 to 6     12  0.465  1.503   0.001
  7 to 8     12  0.533  1.691   0.165
  9 to 10    12  0.485  1.492   0.583

  largest residuals  predicted - true
  test.csv line 3              +3.894
  test.csv line 16             -3.518
  test.csv line 21             -3.158
  test.csv line 39             +3.126
  test.csv line 61             -3.031

  interval        0.367 to 0.518, each limit one-sided at 95%; jackknife,
                  allowing for a larger error than any seen
  series needed   about 14.9 times as many like these"""
    )


def test_a_limit_allows_for_shocks_that_hit_every_series_at_once(project):
    rng = np.random.default_rng(0)
    trial, day, shop = np.indices((300, 10, 40)).reshape(3, -1)
    errors = rng.normal(size=(300, 10))[trial, day] + rng.normal(size=len(day))
    project.write(
        "data.csv", pd.DataFrame({"day": day, "shop": trial * 40 + shop, "trial": trial, "y": errors, "p": 0.0})
    )
    verdict = project.one(OF_SERIES, GIVEN, asserting("bias <= 0 with 95% confidence by trial"))
    assert np.mean([part.outcome == "passed" for part in verdict.parts]) <= 0.07


def test_a_series_that_never_changed_has_no_scale(project, sets):
    project.write("data.csv", sets[0].assign(y=lambda own: own["y"].mask(own["shop"] == "shop 1", 0)))
    reason = project.error(OF_SERIES, 'test = "test.csv"', GIVEN, MASE)
    assert "has not changed over any season of its training rows" in reason


def test_series_that_the_gate_does_not_tell_apart_are_refused(project, sets):
    reason = project.error(DATA, 'time = "day"\ntest = "test.csv"', GIVEN, MASE)
    assert "are two rows at one instant" in reason


def test_given_intervals_include_their_ends(project):
    project.write(
        "data.csv", pd.DataFrame({"y": [1, 2, 3, 4] * 5, "low": [1, 0, 3.5, 0] * 5, "high": [2, 2, 4, 3] * 5})
    )
    model = '[model]\nlower = "low"\nupper = "high"'
    coverage, width = project.run(DATA, model, "[thresholds]\ncoverage = 0.9\ninterval_width = 2")
    assert width.value == (1 + 2 + 0.5 + 3) / 4
    assert coverage.message == (
        """\
coverage 0.500 is below 0.900 by 0.400

  g.modelval.toml:8   coverage = 0.9
  given predictions `low`, `high`, all rows scored once, seed 0, 20 rows

  furthest of 5 below and 5 above  true  lower  upper
  data.csv line 5                     4      0      3
  data.csv line 9                     4      0      3
  data.csv line 13                    4      0      3
  data.csv line 17                    4      0      3
  data.csv line 21                    4      0      3"""
    )
    swapped = '[model]\nlower = "high"\nupper = "low"'
    assert "has `high` above `low`" in project.error(DATA, swapped, asserting("coverage > 0.9"))


@pytest.mark.parametrize("form", ["(p - 1, p + 1)", "np.c_[p - 1, p + 1]", "(p, np.c_[p - 1, p + 1][..., None])"])
def test_a_model_may_return_its_intervals_in_any_usual_form(project, form):
    project.write("data.csv", rows := measured())
    project.write(
        "banded.py",
        f"""
        import numpy as np
        from sklearn.linear_model import LinearRegression
        class Banded(LinearRegression):
            def predict_interval(self, x):
                p = self.predict(x)
                return {form}
        """,
    )
    errors = LinearRegression().fit(rows[X], rows["y"]).predict(rows[X]) - rows["y"]
    value = project.value(
        DATA, '[model]\nestimator = "banded:Banded"', validation(scheme="training"), asserting("coverage > 0.5")
    )
    assert value == pytest.approx(np.mean(errors.abs() <= 1))
