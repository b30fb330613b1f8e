"""AIC and BIC."""

import math
import pkgutil

import numpy as np
import pytest
from samples import DATA, LINEAR, LOGISTIC, X, labelled, measured
from scipy import stats
from sklearn import linear_model, metrics
from sklearn.mixture import GaussianMixture

CRITERIA = "[thresholds]\nlog_likelihood = -1e9\naic = 1e9\nbic = 1e9"


def criteria(likelihood, k, rows):
    return pytest.approx([likelihood, 2 * k - 2 * likelihood, math.log(rows) * k - 2 * likelihood])


def test_a_linear_model_counts_its_variance_and_a_collinear_column_once(project):
    project.write("data.csv", rows := measured().assign(twice=lambda rows: rows["x0"] * 2))
    residuals = rows["y"] - linear_model.LinearRegression().fit(rows[X], rows["y"]).predict(rows[X])
    likelihood = stats.norm.logpdf(residuals, scale=residuals.std(ddof=0)).sum()
    assert [one.value for one in project.run(DATA, LINEAR, CRITERIA)] == criteria(likelihood, 5, 80)


def test_criteria_of_logistic_regression_and_mixtures(project):
    project.write("data.csv", rows := labelled(labels=("a", "b", "c")))
    fitted = linear_model.LogisticRegression().fit(rows[X], rows["y"])
    likelihood = -metrics.log_loss(rows["y"], fitted.predict_proba(rows[X]), normalize=False)
    assert [one.value for one in project.run(DATA, LOGISTIC, CRITERIA)] == criteria(likelihood, 8, 120)
    mixture = GaussianMixture(2, random_state=0).fit(rows[X])
    results = project.run(
        DATA, '[model]\nestimator = "sklearn.mixture.GaussianMixture"\nparams.n_components = 2', CRITERIA
    )
    assert (results["aic"].value, results["bic"].value) == pytest.approx((mixture.aic(rows[X]), mixture.bic(rows[X])))


def test_other_models_need_n_parameters(project):
    project.write("data.csv", measured())
    ridge = '[model]\nestimator = "sklearn.linear_model.Ridge"'
    likelihood, aic, _ = project.run(DATA, ridge, CRITERIA)
    assert aic.reason == "the number of parameters of Ridge cannot be derived\nSet `n_parameters` on the model."
    assert [one.value for one in project.run(DATA, ridge, "n_parameters = 4.5", CRITERIA)] == criteria(
        likelihood.value, 4.5, 80
    )


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("estimator", "params", "family"),
    [
        ("PoissonRegressor", "", "Poisson"),
        ("TweedieRegressor", ", power = 1", "Poisson"),
        ("GammaRegressor", "", "Gamma"),
    ],
)
def test_generalized_linear_criteria_match_statsmodels(project, estimator, params, family, is_weighted):
    import statsmodels.api as sm

    rows, rng = measured(), np.random.default_rng(0)
    mean = np.exp(1 + rows["x0"] / 2)
    rows = rows.assign(y=rng.poisson(mean) if family == "Poisson" else rng.gamma(4, mean / 4))
    rows["w"] = rng.integers(1, 4, len(rows)) if is_weighted else 1
    project.write("data.csv", rows)
    distribution = getattr(sm.families, family)(sm.families.links.Log())
    expected = sm.GLM(rows["y"], sm.add_constant(rows[X]), distribution, var_weights=rows["w"]).fit()
    model = f'[model]\nestimator = "sklearn.linear_model.{estimator}"\nparams = {{ alpha = 0, tol = 1e-10{params} }}'
    verdicts = project.run(DATA, 'weights = "w"', model, CRITERIA)
    assert [one.value for one in verdicts] == pytest.approx([expected.llf, expected.aic, expected.bic_llf])


@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        ("sklearn.ensemble.HistGradientBoostingRegressor", {"loss": "poisson", "max_iter": 3}),
        ("sklearn.ensemble.RandomForestRegressor", {"criterion": "poisson", "n_estimators": 3, "random_state": 0}),
        ("xgboost.XGBRegressor", {"objective": "count:poisson", "n_estimators": 3}),
        ("lightgbm.LGBMRegressor", {"objective": "poisson", "n_estimators": 3, "verbose": -1}),
    ],
)
def test_poisson_loss_selects_poisson_likelihood(project, estimator, params):
    project.write("data.csv", rows := measured().round({"y": 0}))
    predicted = pkgutil.resolve_name(estimator)(**params).fit(rows[X], rows["y"]).predict(rows[X])
    keys = "\n".join(f"params.{name} = {value!r}" for name, value in params.items())
    value = project.value(DATA, f'[model]\nestimator = "{estimator}"', keys, "[thresholds]\nlog_likelihood = -1e9")
    assert value == pytest.approx(stats.poisson.logpmf(rows["y"], predicted).sum())


@pytest.mark.parametrize(
    ("estimator", "params", "loss"),
    [
        ("sklearn.linear_model.TweedieRegressor", "power = 1.5", "tweedie with power=1.5"),
        ("sklearn.linear_model.QuantileRegressor", "", "quantile"),
        ("xgboost.XGBRegressor", 'objective = "reg:absoluteerror", n_estimators = 2', "reg:absoluteerror"),
    ],
)
def test_loss_without_known_likelihood_is_not_judged(project, estimator, params, loss):
    project.write("data.csv", measured())
    model = f'[model]\nestimator = "{estimator}"\nn_parameters = 4\nparams = {{ {params} }}'
    assert f"the model's loss is {loss}, and a likelihood" in project.error(DATA, model, "[thresholds]\naic = 1e9")
