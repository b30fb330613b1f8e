"""The formulas for several labels, several outputs and queries, on rows with ties and weights."""

import itertools
from functools import partial

import numpy as np
import pytest
import pytrec_eval
from hypothesis import assume, given, settings
from sklearn import metrics as sk
from test_formulas import draws, sample_of, score
from test_influence import scorer_of

from pytest_modelval.records.predictions import Classes
from pytest_modelval.tasks.tag_matrices import with_no_strays

pytestmark = pytest.mark.filterwarnings("ignore")
OF_LABELS = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "jaccard": sk.jaccard_score,
    "fbeta": partial(sk.fbeta_score, beta=2),
}
OF_SCORES = {"auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
AVERAGES = ("micro", "macro", "weighted", "samples")


def multilabel(rng, rows, width, weights):
    """Every row and every label has some of each answer, so that nothing is 0/0."""
    truth, said = rng.random((2, rows + 2 * width, width)) < 0.4
    for flags in (truth, said):
        flags[: 2 * width] = np.tile(np.eye(width, dtype=bool), (2, 1))
        flags[flags.all(axis=1), 0] = False
        flags[~flags.any(axis=1), -1] = True
    weights = None if weights is None else np.append(np.ones(2 * width), weights)
    scores = (rng.integers(0, 4, truth.shape) + truth) / 5
    sample = sample_of("multilabel", truth, weights, labels=with_no_strays(said), ranking=scores, probabilities=scores)
    sample.data.classes = sample.data.target_parts = Classes(np.arange(width), noun="label")
    return sample, said, scores


@settings(max_examples=12)
@given(draws())
def test_averages_over_labels_are_scikit_learns(drawn):
    sample, said, scores = multilabel(*drawn)
    for (name, theirs), average in itertools.product((OF_LABELS | OF_SCORES).items(), (*AVERAGES, None)):
        expected = theirs(
            sample.truth, said if name in OF_LABELS else scores, average=average, sample_weight=sample.weights
        )
        argument = "(2)" * (name == "fbeta")
        text = f"{name}_{average}{argument}" if average else f"{name}{argument}[1]"
        assert score(text, sample) == pytest.approx(expected if average else expected[1]), text


@given(draws())
def test_a_row_is_right_only_if_all_its_labels_are(drawn):
    sample, said, _ = multilabel(*drawn)
    for name, theirs in {
        "accuracy": sk.accuracy_score,
        "hamming_loss": sk.hamming_loss,
        "error_rate": sk.zero_one_loss,
    }.items():
        assert score(name, sample) == pytest.approx(theirs(sample.truth, said, sample_weight=sample.weights))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "text",
    ["accuracy", "hamming_loss", "errors", "recall[1]", "tp[0]", "specificity_macro"]
    + [f"{name}_{average}" for name in ("precision", "f1", "jaccard", "auc") for average in AVERAGES],
)
def test_a_tagged_rows_influence_is_what_leaving_it_out_changes(text, is_weighted):
    rng = np.random.default_rng(0)
    sample, _, _ = multilabel(rng, 600, 4, rng.integers(0, 4, 600) / 3 if is_weighted else None)
    scorer = scorer_of(text, sample)
    changes = np.array([scorer(sample) - scorer(sample.keeping(np.arange(len(sample)) != row)) for row in range(60)])
    assert np.linalg.norm(scorer.influence(sample)[:60] - changes) < 0.04 * np.linalg.norm(changes)


@settings(max_examples=25)
@given(draws())
def test_several_outputs_are_averaged_as_in_scikit_learn(drawn):
    rng, rows, width, weights = drawn
    truth, values = rng.integers(1, 9, (2, rows, width)).astype(float)
    assume(np.ptp(truth if weights is None else truth[weights > 0], axis=0).all())
    sample = sample_of("multioutput", truth, weights, values=values)
    sample.data.target_parts = Classes(np.arange(width), noun="output")
    for name, theirs in {
        "rmse": sk.root_mean_squared_error, "mae": sk.mean_absolute_error, "r2": sk.r2_score,
        "mape": sk.mean_absolute_percentage_error, "rmsle": sk.root_mean_squared_log_error,
    }.items():  # fmt: skip
        each = theirs(truth, values, sample_weight=weights, multioutput="raw_values")
        assert [score(name, sample), score(f"{name}[1]", sample)] == pytest.approx([each.mean(), each[1]])


def ranked(relevance, scores, queries, weights=None):
    sample = sample_of("ranking", np.array(relevance, float), weights, scores=np.array(scores, float))
    sample.data.queries = np.array(queries)
    return sample


def trec_eval(relevance, scores):
    """One query's measures, by our names."""
    names = {"ndcg(2)": "ndcg_cut_2", "mrr": "recip_rank", "precision_at(2)": "P_2", "recall_at(2)": "recall_2"}
    names["average_precision"] = "map"
    judgements = {"q": {str(row): int(grade) for row, grade in enumerate(relevance)}}
    evaluator = pytrec_eval.RelevanceEvaluator(judgements, {"ndcg_cut.2", "recip_rank", "P.2", "recall.2", "map"})
    found = evaluator.evaluate({"q": {str(row): float(one) for row, one in enumerate(scores)}})["q"]
    return {ours: found[theirs] for ours, theirs in names.items()}


@settings(max_examples=25)
@given(draws())
def test_means_over_queries_are_trec_evals(drawn):
    rng, count, _, weights = drawn
    queries = rng.permutation(np.repeat(np.arange(count), rng.integers(3, 9, count)))
    relevance = rng.integers(0, 4, len(queries)) * (rng.random(len(queries)) < 0.4)
    scores = rng.permutation(len(queries))
    judged = [query for query in range(count) if relevance[queries == query].any()]
    assume(judged and (weights is None or weights[judged].any()))
    each = [trec_eval(relevance[queries == query], scores[queries == query]) for query in judged]
    sample = ranked(relevance, scores, queries, None if weights is None else weights[queries])
    for name in each[0]:
        expected = np.average([own[name] for own in each], weights=None if weights is None else weights[judged])
        assert score(name, sample) == pytest.approx(expected), name


@settings(max_examples=25)
@given(draws())
def test_a_tie_scores_as_the_mean_over_all_its_orders(drawn):
    rng = drawn[0]
    relevance, scores = rng.integers(0, 3, (2, 5))
    assume(relevance.any())
    each = [trec_eval(relevance, scores * 10 + order) for order in itertools.permutations(range(5))]
    sample = ranked(relevance, scores, [0] * 5)
    for name in each[0]:
        assert score(name, sample) == pytest.approx(np.mean([own[name] for own in each])), name
    assert score("ndcg(2)", sample) == pytest.approx(sk.ndcg_score([relevance], [scores], k=2))


def test_with_nothing_relevant_a_ranking_is_undefined():
    assert score("mrr", ranked([0, 0, 0], [1, 2, 3], [0, 0, 0])) is None
