"""Each formula against scikit-learn's, on rows with ties, weights and absent classes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from samples import DATA, GIVEN
from sklearn import metrics as sk

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.table import from_frame
from pytest_modelval.measures import scorers_for
from pytest_modelval.measures.base import Question
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.predictions import Classes, Predictions
from pytest_modelval.spec.catalogue import METRICS
from pytest_modelval.spec.grammar import Parser
from pytest_modelval.spec.schemes import KFOLD
from pytest_modelval.spec.tables import Model, Read
from pytest_modelval.tasks import TASKS

pytestmark = pytest.mark.filterwarnings("ignore")


def sample_of(task, truth, weights, classes=None, **outputs):
    table = from_frame(pd.DataFrame({"row": range(len(truth))}), "rows")
    data = Dataset(table, Read(), task, len(truth), {}, set(), target=truth, weights=weights)
    data.classes = classes and Classes(np.arange(classes), positive=1)
    return Sample(data, Predictions(np.arange(len(truth)), outputs))


def score(text, sample):
    """None where it is undefined."""
    name = Parser(text, METRICS).whole_subject()[1]
    (scorer,) = scorers_for(Question(name, METRICS[name.metric], sample.data, TASKS[sample.data.task], Model(), KFOLD))
    try:
        return scorer(sample)
    except Undefined:
        return None


@st.composite
def draws(draw, most_classes=4):
    rng, rows = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(2, 40))
    weights = rng.integers(0, 4, rows) / 3 if draw(st.booleans()) else None
    assume(weights is None or np.count_nonzero(weights) > 1)
    return rng, rows, draw(st.integers(2, most_classes)), weights


def classified(drawn):
    rng, rows, classes, weights = drawn
    truth, labels = rng.integers(classes, size=(2, rows))
    votes = rng.integers(0, 4, (rows, classes)) + np.eye(classes)[labels]
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    outputs = {"labels": labels, "probabilities": probabilities, "ranking": probabilities}
    return (sample_of("classification", truth, weights, classes, **outputs), truth, labels, probabilities, weights)


PER_CLASS = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "fbeta": partial(sk.fbeta_score, beta=2),
}


@settings(max_examples=25)
@pytest.mark.parametrize("name", PER_CLASS)
@given(draws(most_classes=5))
def test_per_class_label_metrics_and_their_averages(name, drawn):
    sample, truth, labels, probabilities, weights = classified(drawn)
    argument, classes = "(2)" * (name == "fbeta"), range(probabilities.shape[1])
    oracle = partial(PER_CLASS[name], truth, labels, labels=classes, sample_weight=weights)
    each = oracle(average=None, zero_division=np.nan)
    for code in classes:
        assert score(f"{name}{argument}[{code}]", sample) == (
            None if np.isnan(each[code]) else pytest.approx(each[code])
        )
    for average in ("micro", "weighted", "macro"):
        # A class that never occurs leaves a macro average undefined, where scikit-learn would count it as 0.
        undefined = average == "macro" and (np.isnan(each) & (sample.support() == 0)).any()
        expected = None if undefined else pytest.approx(oracle(average=average, zero_division=0))
        assert score(f"{name}_{average}{argument}", sample) == expected


@given(draws(most_classes=80))
def test_overall_label_metrics(drawn):
    sample, truth, labels, _, weights = classified(drawn)
    occurring = np.count_nonzero(sample.support())
    assume(occurring > 1)
    for name, oracle in {
        "accuracy": sk.accuracy_score,
        "error_rate": sk.zero_one_loss,
        "errors": partial(sk.zero_one_loss, normalize=False),
        "mcc": sk.matthews_corrcoef,
        "kappa": sk.cohen_kappa_score,
    }.items():
        assert score(name, sample) == pytest.approx(oracle(truth, labels, sample_weight=weights), abs=1e-7), name
    balanced = pytest.approx(sk.balanced_accuracy_score(truth, labels, sample_weight=weights))
    assert score("balanced_accuracy", sample) == (balanced if occurring == len(sample.classes) else None)


@given(draws())
def test_counts_and_the_rates_made_of_them(drawn):
    sample, truth, labels, _, weights = classified(drawn)
    (tn, fp), (fn, tp) = sk.confusion_matrix(truth == 1, labels == 1, labels=[False, True], sample_weight=weights)
    rates = {
        "specificity": (tn, fp),
        "fallout": (fp, tn),
        "fdr": (fp, tp),
        "npv": (tn, fn),
        "selection_rate": (tp + fp, tn + fn),
    }
    expected = {name: part / (part + rest) if part + rest else None for name, (part, rest) in rates.items()}
    for name, value in (expected | {"tp": tp, "fp": fp, "tn": tn, "fn": fn}).items():
        assert score(f"{name}[1]", sample) == (None if value is None else pytest.approx(value, abs=1e-9)), name


@given(draws())
def test_ranking_metrics(drawn):
    sample, truth, _, probabilities, weights = classified(drawn)
    hits, scores, support = truth == 1, probabilities[:, 1], sample.support()
    if not support[1] or np.count_nonzero(support) < 2:
        assert score("auc[1]", sample) is None
        return
    assert score("auc[1]", sample) == pytest.approx(sk.roc_auc_score(hits, scores, sample_weight=weights))
    assert score("average_precision[1]", sample) == pytest.approx(
        sk.average_precision_score(hits, scores, sample_weight=weights)
    )
    precision, recall, _ = sk.precision_recall_curve(hits, scores, sample_weight=weights)
    assert score("recall_at_precision(0.51)[1]", sample) == pytest.approx(recall[precision >= 0.51].max())
    assert score("precision_at_recall(0.51)[1]", sample) == pytest.approx(precision[recall >= 0.51].max())
    one_hot = np.eye(len(support))[truth]
    for average in ("macro", "micro", "weighted") if support.all() else ():
        for name, oracle in (("auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)):
            assert score(f"{name}_{average}", sample) == pytest.approx(
                oracle(one_hot, probabilities, average=average, sample_weight=weights)
            )


@given(draws())
def test_probability_metrics(drawn):
    sample, truth, _, probabilities, weights = classified(drawn)
    classes = np.arange(probabilities.shape[1])
    assert score("log_loss", sample) == pytest.approx(
        sk.log_loss(truth, probabilities, labels=classes, sample_weight=weights)
    )
    squares = [
        sk.brier_score_loss(truth == code, probabilities[:, code], sample_weight=weights, pos_label=True)
        for code in classes
    ]
    assert score("brier", sample) == pytest.approx(sum(squares) if len(classes) > 2 else squares[1])
    if len(classes) > 2:
        expected = sk.top_k_accuracy_score(truth, probabilities, k=2, labels=classes, sample_weight=weights)
        assert score("top_k_accuracy(2)", sample) == pytest.approx(expected)


@given(draws())
def test_regression_metrics(drawn):
    rng, rows, _, weights = drawn
    truth, values = rng.integers(1, 6, (2, rows)) * 0.7
    sample = sample_of("regression", truth, weights, values=values)
    assume(np.ptp(sample.counted(truth)))
    for name, oracle in {
        "mse": sk.mean_squared_error,
        "rmse": sk.root_mean_squared_error,
        "mae": sk.mean_absolute_error,
        "r2": sk.r2_score,
        "explained_variance": sk.explained_variance_score,
        "mape": sk.mean_absolute_percentage_error,
        "pinball(0.9)": partial(sk.mean_pinball_loss, alpha=0.9),
    }.items():
        assert score(name, sample) == pytest.approx(oracle(truth, values, sample_weight=weights), abs=1e-9), name
    copies = np.repeat(np.arange(rows), 1 if weights is None else np.round(weights * 3).astype(int))
    assert score("median_ae", sample) == pytest.approx(sk.median_absolute_error(truth[copies], values[copies]))
    assert score("max_error", sample) == pytest.approx(sk.max_error(truth[copies], values[copies]))


@given(draws())
def test_clustering_metrics(drawn):
    rng, rows, classes, _ = drawn
    truth, clusters = rng.integers(classes, size=rows + 4), rng.integers(3, size=rows + 4)
    assume(len(set(truth)) > 1)
    sample = sample_of("clustering", truth, None, classes, clusters=clusters)
    for name in (
        "rand_score",
        "adjusted_rand_score",
        "mutual_info_score",
        "normalized_mutual_info_score",
        "adjusted_mutual_info_score",
    ):
        assert score(name, sample) == pytest.approx(getattr(sk, name)(truth, clusters), abs=1e-9), name


@given(draws())
def test_leaving_rows_out_by_weight_equals_removing_them(drawn):
    sample, truth, *_, weights = classified(drawn)
    kept = np.arange(len(truth)) % 3 > 0
    outputs = {kind: values[kept] for kind, values in sample.predictions.outputs.items()}
    fewer = sample_of(
        "classification", truth[kept], None if weights is None else weights[kept], len(sample.classes), **outputs
    )
    for name in ("f1[0]", "auc[0]", "average_precision[0]", "log_lift", "ece", "mcc", "precision_at_recall(0.5)[0]"):
        score(name, sample)  # so that whatever it remembers is there to be misused
        assert score(name, sample.keeping(kept)) == pytest.approx(score(name, fewer), abs=1e-9), name


def values_of(project, model, names):
    bounds = "\n".join(f'"{name}" = "{"> -9" if name == "log_score" else "< 0.999"}"' for name in names)
    return {verdict.name: verdict.value for verdict in project.run(DATA, model, "[thresholds]", bounds)}


def test_the_worked_example_for_probabilities(project):
    project.write("data.csv", "y,p\n0,0.1\n0,0.4\n1,0.35\n1,0.8\n")
    expected = {
        "auc": 0.75, "log_loss": 0.472287953809, "log_score": -0.472287953809, "log_lift": 0.220859226751,
        "probability_rmse": 0.397649343015, "ece": (0.1 + 0.25 + 0.2) / 4, "pass_rate": 0.75,
    }  # fmt: skip
    assert values_of(project, '[model]\nprobabilities = { 1 = "p" }', expected) == pytest.approx(expected)


def test_the_worked_example_for_three_classes_and_a_cutoff(project):
    project.write("data.csv", "y,a,b,c\n0,0.8,0.1,0.1\n2,0.05,0.15,0.8\n1,0.1,0.7,0.2\n")
    model = '[model]\nprobabilities = { 2 = "c", 0 = "a", 1 = "b" }\ncutoff = 0.7'
    expected = {"cross_entropy": 0.267654015522, "pass_rate": 2 / 3}
    assert values_of(project, model, expected) == pytest.approx(expected)


def test_the_worked_example_for_regression(project):
    project.write("data.csv", "y,p\n3,2.5\n-0.5,0\n2,2\n7,8\n")
    expected = {"mse": 0.375, "rmse": 0.612372435696, "mad": 0.5, "rss": 1.5, "r2": 0.948608137045, "size": 4}
    assert values_of(project, GIVEN, expected) == pytest.approx(expected)


def test_an_answer_that_is_no_class_is_no_true_negative(project):
    project.write("data.csv", "y,p\n0,0\n0,unsure\n1,1\n1,unsure\n")
    expected = {"accuracy": 0.5, "specificity": 0.5, "fallout": 0.5, "precision": 1, "npv": 1 / 3, "tn": 1}
    assert values_of(project, GIVEN, expected) == pytest.approx(expected)


def test_the_two_stated_exceptions_are_named(project):
    project.write("data.csv", "y,p\na,a\nb,a\nc,a\n")
    precision, mcc = project.run(DATA, GIVEN, "[thresholds]\nprecision_macro = 0.1\nmcc = 0.1")
    assert (precision.value, mcc.value) == (pytest.approx(1 / 9), 0)
    assert "where `b` is never predicted, its precision counts as 0" in precision.notes
    assert mcc.notes == ["where the prediction is constant, mcc counts as 0"]
