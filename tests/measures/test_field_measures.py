"""The measures of credit, insurance, clinics and forecasts, on rows with ties and weights."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import assume, given, settings
from samples import DATA, LOGISTIC, X, asserting, labelled, validation
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from test_formulas import classified, draws, sample_of, score

from pytest_modelval.spec.catalogue import look_up

pytestmark = pytest.mark.filterwarnings("ignore")


def binary(drawn):
    sample, truth, _, probabilities, weights = classified(drawn)
    weights = np.ones(len(truth)) if weights is None else weights
    assume(weights[truth == 1].sum() and weights[truth == 0].sum())
    return sample, truth, probabilities[:, 1], weights


@given(draws(most_classes=2))
def test_points_and_areas_of_the_roc_curve(drawn):
    sample, truth, chances, weights = binary(drawn)
    fpr, tpr, _ = sk.roc_curve(truth, chances, sample_weight=weights, drop_intermediate=False)
    assert score("gini", sample) == pytest.approx(2 * sk.roc_auc_score(truth, chances, sample_weight=weights) - 1)
    assert score("ks", sample) == pytest.approx((tpr - fpr).max())
    assert score("recall_at_specificity(0.6)", sample) == pytest.approx(tpr[fpr <= 0.4 + 1e-9].max())


@given(draws(most_classes=2))
def test_lift_shares_a_tie_and_net_benefit_acts_at_its_threshold(drawn):
    sample, truth, chances, weights = binary(drawn)
    room, found = 0.3 * weights.sum(), 0.0
    for tie in (chances == value for value in np.unique(chances[weights > 0])[::-1]):
        taken = min(room, weights[tie].sum())
        room, found = room - taken, found + taken * np.average(truth[tie], weights=weights[tie])
    assert score("lift(0.3)", sample) == pytest.approx(found / 0.3 / (weights @ truth))
    (_, fp), (_, tp) = sk.confusion_matrix(truth, chances >= 0.25, sample_weight=weights, labels=[0, 1])
    assert score("net_benefit(0.25)", sample) == pytest.approx((tp - fp / 3) / weights.sum())
    assume(weights @ chances)
    assert score("observed_to_expected", sample) == pytest.approx(weights @ truth / (weights @ chances))


@settings(max_examples=20)
@given(draws(most_classes=2))
def test_the_calibration_pair_is_statsmodels(drawn):
    rng = drawn[0]
    logits = rng.integers(-12, 6, 200) / 2
    truth = (rng.random(200) < 1 / (1 + np.exp(-0.5 - logits / 2))).astype(int)
    weights = None if drawn[3] is None else rng.integers(0, 4, 200) / 3
    chances = 1 / (1 + np.exp(-logits))
    sample = sample_of("classification", truth, weights, 2, probabilities=np.column_stack([1 - chances, chances]))
    options = {"family": sm.families.Binomial(), "freq_weights": weights}
    slope = sm.GLM(truth, sm.add_constant(logits), **options).fit().params[1]
    intercept = sm.GLM(truth, np.ones(200), offset=logits, **options).fit().params[0]
    assert [score("calibration_slope", sample), score("calibration_intercept", sample)] == pytest.approx(
        [slope, intercept], abs=1e-6
    )


@pytest.mark.parametrize(
    ("chances", "reason"),
    [
        ([0.2, 0.3, 0.6, 0.7], "the probabilities part the classes perfectly"),
        ([0.5] * 4, "the probabilities are all alike"),
        ([0.6, 0, 0.4, 0.7], "the probability is exactly 0 or 1, which has no logit, in 1 of 4 rows"),
    ],
)
def test_where_the_slope_is_undefined(project, chances, reason):
    project.write("data.csv", pd.DataFrame({"y": [0, 0, 1, 1], "p": chances}))
    error = project.error(DATA, '[model]\nprobabilities = { 1 = "p" }', asserting("calibration_slope >= 0.8"))
    assert error.partition("\n")[0] == f"calibration_slope is undefined: {reason}"


@pytest.mark.parametrize("power", [-1, 0, 1, 1.5, 2, 3])
@settings(max_examples=25)
@given(draws())
def test_deviances_are_defined_just_where_scikit_learns_are(power, drawn):
    rng, rows, lowest, weights = drawn
    truth, values = rng.integers(lowest - 3, 30, (2, rows)) / 2
    counted = slice(None) if weights is None else weights > 0
    sample = sample_of("regression", truth, weights, values=values)
    names = [f"tweedie_deviance({power})", *{1: ["poisson_deviance"], 2: ["gamma_deviance"]}.get(power, [])]
    try:
        own = None if weights is None else weights[counted]
        expected = pytest.approx(
            sk.mean_tweedie_deviance(truth[counted], values[counted], sample_weight=own, power=power)
        )
    except ValueError:
        expected = None
    assert [score(name, sample) for name in names] == [expected] * len(names)


@given(draws())
def test_errors_in_proportion_to_the_target(drawn):
    rng, rows, _, weights = drawn
    truth, values = rng.integers(0, 4, (2, rows)) / 2
    sample = sample_of("regression", truth, weights, values=values)
    weights = np.ones(rows) if weights is None else weights
    assume(weights @ truth and weights @ values)
    expected = {
        "rmsle": sk.root_mean_squared_log_error(truth, values, sample_weight=weights),
        "wape": weights @ abs(truth - values) / (weights @ truth),
        "smape": np.average(np.nan_to_num(2 * abs(truth - values) / (truth + values)), weights=weights),
        "bias": np.average(values - truth, weights=weights),
        "observed_to_expected": weights @ truth / (weights @ values),
    }
    assert {name: score(name, sample) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("name", ["bias", "calibration_slope", "calibration_intercept", "observed_to_expected"])
def test_a_measure_with_no_direction_takes_no_bare_number(project, name):
    assert "has no better direction" in project.refusal(DATA, LOGISTIC, f"[thresholds]\n{name} = 1")


# The rest of scikit-learn's names are for curves, distances, tables, or measures that there is no formula for here.
OURS = {
    "accuracy_score": "accuracy", "adjusted_mutual_info_score": "ami", "adjusted_rand_score": "ari",
    "average_precision_score": "average_precision", "balanced_accuracy_score": "balanced_accuracy",
    "brier_score_loss": "brier", "cohen_kappa_score": "kappa", "explained_variance_score": "explained_variance",
    "f1_score": "f1", "fbeta_score": "fbeta", "hamming_loss": "hamming_loss", "jaccard_score": "jaccard",
    "log_loss": "log_loss", "matthews_corrcoef": "mcc", "max_error": "max_error", "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape", "mean_gamma_deviance": "gamma_deviance", "mean_pinball_loss": "pinball",
    "mean_poisson_deviance": "poisson_deviance", "mean_squared_error": "mse", "mean_tweedie_deviance": "tweedie_deviance",
    "median_absolute_error": "median_ae", "mutual_info_score": "mutual_info", "ndcg_score": "ndcg",
    "normalized_mutual_info_score": "nmi", "precision_score": "precision", "r2_score": "r2", "rand_score": "rand",
    "recall_score": "recall", "roc_auc_score": "auc", "root_mean_squared_error": "rmse",
    "root_mean_squared_log_error": "rmsle", "silhouette_score": "silhouette", "top_k_accuracy_score": "top_k_accuracy",
    "v_measure_score": "nmi", "zero_one_loss": "error_rate", "auc": "auc",
}  # fmt: skip


def test_scikit_learns_names_are_aliases():
    assert {name: found[0] for name in sk.__all__ if (found := look_up(name))} == OURS
    assert [look_up(name)[0] for name in ("ppv", "auroc", "auprc")] == ["precision", "auc", "average_precision"]


def test_optimism_is_harrells_correction(project):
    project.write("data.csv", rows := labelled(60))
    x, y = rows[X].to_numpy(), (rows["y"] == "yes").to_numpy()

    def scores(fitted_on, scored):
        model = LogisticRegression().fit(x[fitted_on], y[fitted_on])
        chances = model.predict_proba(x[scored])[:, 1]
        return np.array(
            [
                sk.roc_auc_score(y[scored], chances),
                sk.brier_score_loss(y[scored], chances),
                np.sum((chances > 0.5) != y[scored]),
            ]
        )

    everything = np.arange(60)
    bags = [np.random.default_rng([0, number]).integers(60, size=60) for number in range(20)]
    expected = scores(everything, everything) - np.mean([scores(bag, bag) - scores(bag, everything) for bag in bags], 0)
    scheme = validation(scheme="bootstrap", rounds=20, estimate="optimism")
    thresholds = '[thresholds]\nauc = ">= 0.5 with 95% confidence"\nbrier = 0.3\nerrors = 30\ns = "auc >= 0.5 by y"'
    *verdicts, sliced = project.run(DATA, 'positive = "yes"', LOGISTIC, scheme, thresholds, jobs=2)
    assert [verdict.value for verdict in verdicts] == pytest.approx(expected)
    assert sliced.headline == "the optimism estimate is defined for metrics on all rows, not for auc by y"
