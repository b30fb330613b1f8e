"""Terms that are counted once give the features of a vectorizer that sees only the training rows."""

import numpy as np
import pytest
from samples import DATA, folds, worded
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pytest_modelval

VECTORIZERS = [
    TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True),
    TfidfVectorizer(min_df=3, max_df=0.3, strip_accents="unicode", norm="l1"),
    TfidfVectorizer(max_features=17, ngram_range=(1, 2), lowercase=False, dtype=np.float32),
    TfidfVectorizer(analyzer="char", max_features=12, binary=True, use_idf=False),
    CountVectorizer(max_features=20, min_df=0.02, stop_words=["ban", "bast"]),
]


@pytest.mark.parametrize("vectorizer", VECTORIZERS, ids=range(len(VECTORIZERS)))
@pytest.mark.parametrize(
    "earlier", [[], [FunctionTransformer(lambda rows: np.ravel(rows) + " end")]], ids=["first", "later"]
)
def test_each_fold_scores_as_in_scikit_learn(vectorizer, earlier):
    rows = worded()
    model = make_pipeline(*earlier, vectorizer, MultinomialNB())
    gate = {"dataset": {"frame": rows, "target": "y"}, "model": {"estimator": model}, "thresholds": {"log_loss": 9}}
    (verdict,) = pytest_modelval.run(gate, jobs=0)
    assert verdict.evidence.notes == ["exact shortcut: each text's terms are counted once"]
    expected = -cross_val_score(model, rows["text"], rows["y"], cv=folds(), scoring="neg_log_loss")
    assert verdict.rounds == pytest.approx(expected, rel=1e-6 if vectorizer.dtype is np.float32 else 1e-12)


def model(params):
    vectorizer = f'{{ estimator = "sklearn.feature_extraction.text.TfidfVectorizer", params = {{ {params} }} }}'
    return f'[model]\nsteps = [{vectorizer}, {{ estimator = "sklearn.naive_bayes.MultinomialNB" }}]'


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ("min_df = 80", "no terms remain"),
        ("min_df = 9, max_df = 2", "max_df corresponds"),
        ('norm = "l3"', "'norm' parameter"),
    ],
)
def test_scikit_learn_reports_what_it_would_refuse(project, params, words):
    project.write("data.csv", worded())
    assert words in project.error(DATA, model(params), "[thresholds]\naccuracy = 0.5")


def test_a_rounds_score_does_not_depend_on_which_rounds_a_worker_has_seen(project):
    project.write("data.csv", worded())
    tables = DATA, model('analyzer = "char", ngram_range = [1, 3]'), "[thresholds]\nlog_loss = 9"
    assert project.one(*tables).rounds == project.one(*tables, jobs=2).rounds
