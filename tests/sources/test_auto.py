"""`preprocess = "auto"`, against the usual column transformer."""

import numpy as np
import pytest
from samples import DATA, FINAL, LOGISTIC, LOSS, X, labelled, loss_by_hand
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline


def test_auto_preprocessing_equals_the_usual_column_transformer(project, mixed):
    numbers = make_pipeline(SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    columns = [(numbers, X), (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["kind"])]
    expected = make_pipeline(make_column_transformer(*columns), LogisticRegression())
    assert project.value(DATA, 'ignore = ["note"]', LOGISTIC, 'preprocess = "auto"', LOSS) == loss_by_hand(
        mixed, expected, features=[*X, "kind"]
    )
    with_text = make_pipeline(make_column_transformer(*columns, (TfidfVectorizer(), "note")), LogisticRegression())
    steps = f'[model]\npreprocess = "auto"\nsteps = [{{ estimator = "sklearn.feature_extraction.text.TfidfVectorizer", columns = "note" }}, {FINAL}]'
    assert project.value(DATA, steps, LOSS) == loss_by_hand(mixed, with_text, features=[*X, "kind", "note"])


def test_auto_preprocessing_keeps_many_categories_sparse(project):
    project.write("data.csv", rows := labelled(1500).assign(shop=[f"s{index % 300}" for index in range(1500)]))
    columns = make_column_transformer(
        (preprocessing.StandardScaler(), X), (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["shop"])
    )
    expected = loss_by_hand(rows, make_pipeline(columns, LogisticRegression()), features=[*X, "shop"])
    assert project.value(DATA, LOGISTIC, 'preprocess = "auto"', LOSS) == expected


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"c{index}" for index in range(120)], "ids"),
        (["2024-01-01", "2024-02-01"] * 60, "dates"),
        ([f"a b c{index}" for index in range(120)], "free text"),
    ],
)
def test_auto_preprocessing_refuses_what_it_cannot_encode(project, cells, kind):
    project.write("data.csv", labelled().assign(odd=cells))
    reason = project.error(DATA, LOGISTIC, 'preprocess = "auto"', LOSS)
    assert reason.startswith(
        f'the column `odd` holds {kind}, which preprocess = "auto" cannot encode\nAdd ignore = ["odd"]'
    )


def test_auto_preprocessing_refuses_a_category_typed_two_ways_and_infinity(project):
    project.write("data.csv", labelled().assign(kind=["a", "b"] * 59 + ["B", "a"]))
    tables = LOGISTIC, 'preprocess = "auto"', LOSS
    assert project.error(DATA, *tables).startswith("data.csv line 120: `B` and `b` in `kind` differ only in case")
    assert project.one(DATA, 'read.text = ["kind"]', *tables).outcome == "passed"
    project.write("data.csv", labelled().assign(z=[1.5, 2.5] * 59 + [np.inf, 0]))
    assert project.error(DATA, *tables).startswith("data.csv line 120 has an infinite value in `z`")
    assert project.one(DATA, "read.missing = [inf]", *tables).outcome == "passed"


def test_nothing_is_preprocessed_unasked(project, mixed):
    assert 'not numbers: kind. Set preprocess = "auto"' in project.error(
        DATA, 'ignore = ["note", "x1"]', LOGISTIC, LOSS
    )
    assert 'missing values. Set preprocess = "auto"' in project.error(DATA, 'ignore = ["note", "kind"]', LOGISTIC, LOSS)
