"""`modelval init` for each kind of target."""

import numpy as np
import pytest
from samples import TAGS, X, over_time, queried, tagged, two_outputs, with_outliers
from test_command import init

from pytest_modelval.cli import main


def with_lists(write):
    rows = tagged()
    return rows[X].assign(y=[write([tag for tag in TAGS if row[tag]]) for _, row in rows.iterrows()])


def test_a_column_of_lists_is_recognised(project):
    project.write("data.csv", with_lists("|".join))
    assert init() == (
        """\
[dataset]
path = "data.csv"
target = "y"
read.lists = { "y" = "|" }  # each cell is a list of labels

[model]
# A starting point. Name your own, as in "my_package.models:build".
estimator = "sklearn.multiclass.OneVsRestClassifier"
params = { estimator = { estimator = "sklearn.linear_model.LogisticRegression", params.max_iter = 1000 } }
preprocess = "auto"  # impute, scale and one-hot encode, inside each fold

[validation]
scheme = "kfold"
folds = 10
aggregate = "pooled"  # single folds are too small to score

[thresholds]
# Each bound is as bad as chance alone could make today's score look (99%).
f1_micro = ">= 0.7"  # measured 0.801
f1_macro = ">= 0.7"  # measured 0.802
hamming_loss = "<= 0.196"  # measured 0.138
beats_guessing = "f1_micro > dummy with 95% confidence"
# To catch slow decay too, enable this and run `pytest --modelval-update`:
# no_regression = "f1_micro >= baseline ± noise"
"""
    )


@pytest.mark.parametrize(("write", "options"), [(repr, []), (" ".join, ["--lists", " "])])
def test_so_are_other_ways_to_write_one(project, write, options):
    project.write("data.csv", with_lists(write))
    assert "f1_micro > dummy" in init(*options)


def test_several_targets_are_labels_or_outputs(project):
    project.write("data.csv", tagged())
    assert "hamming_loss =" in init("--target", "ui", "--ignore", "docs", target="bug")
    (project.path / "data.modelval.toml").unlink()
    project.write("data.csv", two_outputs())
    assert 'target = ["heat", "cool"]' in init("--target", "cool", target="heat")


def test_a_query_makes_it_ranking(project):
    project.write("data.csv", queried())
    assert init("--query", "qid") == (
        """\
[dataset]
path = "data.csv"
target = "y"
query = "qid"

[model]
# A starting point. Name your own, as in "my_package.models:build".
estimator = "sklearn.linear_model.Ridge"
preprocess = "auto"  # impute, scale and one-hot encode, inside each fold

[validation]
scheme = "kfold"
folds = 5
aggregate = "pooled"  # single folds are too small to score

[thresholds]
# Each bound is as bad as chance alone could make today's score look (99%).
ndcg = "ndcg(10) >= 0.85"  # measured 0.955
mrr = ">= 0.72"  # measured 0.968
beats_guessing = "ndcg(10) > dummy with 95% confidence"
# To catch slow decay too, enable this and run `pytest --modelval-update`:
# no_regression = "ndcg(10) >= baseline ± noise"
"""
    )


def test_series_need_no_other_feature(project):
    rows = over_time()
    project.write("data.csv", rows[["day", "y"]].assign(shop=np.arange(len(rows)) % 6))
    assert init("--time", "day", "--series", "shop", "--season", "2") == (
        """\
[dataset]
path = "data.csv"
target = "y"
time = "day"
series = "shop"
features = ["shop"]  # a series is a feature only if it is listed
read.text = [
  "shop",  # names a series, and is no amount
]

[model]
# A starting point. Name your own, as in "my_package.models:build".
estimator = "sklearn.linear_model.Ridge"
preprocess = "auto"  # impute, scale and one-hot encode, inside each fold

[validation]
scheme = "timeseries"
folds = 5
season = 2

[thresholds]
# Each bound is as bad as chance alone could make today's score look (99%).
mase = "<= 0.934"  # measured 0.651
mae = "<= 2.85"  # measured 2.012
beats_guessing = "mase < dummy with 95% confidence"
# To catch slow decay too, enable this and run `pytest --modelval-update`:
# no_regression = "mase <= baseline ± noise"
"""
    )


def test_a_time_alone_only_orders_the_folds(project):
    project.write("data.csv", over_time())
    gate = init("--time", "day")
    assert 'scheme = "timeseries"' in gate
    assert "rmse < dummy" in gate


def test_a_detector_gets_a_gate_about_the_rarer_class(project):
    project.write("data.csv", with_outliers().assign(y=lambda rows: np.where(rows["y"], "odd", "fine")))
    gate = init("--estimator", "sklearn.covariance.EllipticEnvelope")
    assert 'positive = "odd"' in gate
    assert "average_precision =" in gate


def test_series_without_a_time_are_refused(project, capsys):
    project.write("data.csv", over_time())
    assert main(["init", "data.csv", "--target", "y", "--series", "shop"]) == 1
    assert capsys.readouterr().err == "error: a forecast needs the rows' order\nName its column with --time.\n"
