"""Queries, and the rankers that are fitted on them."""

import pkgutil

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRanker
from samples import LINEAR, OF_QUERIES, X, asserting, needing, queried, validation
from test_every_task import mean_ndcg
from xgboost import XGBRanker

pytestmark = pytest.mark.filterwarnings("ignore")
NDCG = asserting("ndcg(3) >= 0.5")
SCORED = '[model]\nranking = "p"'
RANKERS = {
    "lightgbm.LGBMRanker": (
        "n_estimators = 5, verbose = -1",
        lambda x, y, queries: LGBMRanker(n_estimators=5, verbose=-1).fit(x, y, group=np.bincount(queries)),
    ),
    "xgboost.XGBRanker": (
        "n_estimators = 5",
        lambda x, y, queries: XGBRanker(n_estimators=5, random_state=0).fit(x, y, qid=queries),
    ),
    "catboost.CatBoostRanker": (
        "iterations = 5, verbose = 0",
        lambda x, y, queries: pkgutil.resolve_name("catboost.CatBoostRanker")(
            5, verbose=0, random_seed=0, allow_writing_files=False
        ).fit(x, y, group_id=queries),
    ),
}


def ranker(path):
    return f'[model]\nestimator = "{path}"\nparams = {{ {RANKERS[path][0]} }}'


@pytest.mark.parametrize("path", [needing(path.partition(".")[0], path) for path in RANKERS])
def test_a_ranker_gets_each_query_whole(project, path):
    project.write("data.csv", rows := queried())
    project.write("test.csv", later := queried(seed=1).assign(qid=lambda own: "new " + own["qid"]))
    rows = rows.sort_values("qid", kind="stable")
    fitted = RANKERS[path][1](rows[X], rows["y"], pd.factorize(rows["qid"])[0])
    expected = mean_ndcg(later, later["y"].to_numpy(), fitted.predict(later[X]))
    assert project.value(OF_QUERIES, 'test = "test.csv"', ranker(path), NDCG) == pytest.approx(expected)


@pytest.mark.parametrize("path", list(RANKERS)[:2])
def test_it_takes_weights_early_stopping_and_the_bootstrap(project, path):
    project.write("data.csv", queried().assign(w=np.arange(360) % 45 % 3 + 1))
    tables = ranker(path), "early_stopping = 0.3", validation(scheme="bootstrap", rounds=3)
    assert project.value(OF_QUERIES, 'weights = "w"', *tables, NDCG) > 0.7


@pytest.mark.parametrize("scheme", ["kfold", "holdout", "subsample", "bootstrap", "loocv"])
def test_a_query_never_straddles_a_split(project, scheme):
    project.write("data.csv", queried())
    study = project.prepare(OF_QUERIES, LINEAR, validation(scheme=scheme), NDCG).study
    for number in range(min(study.splits.rounds, 5)):
        training, scored = (set(study.data.queries[rows]) for rows in study.splits[number])
        assert scored
        assert training.isdisjoint(scored)


def test_nor_do_predefined_folds_or_slices(project):
    project.write("data.csv", queried().assign(half=np.arange(360) % 2))
    assert "share the group" in project.error(OF_QUERIES, LINEAR, validation(scheme="predefined", column="half"), NDCG)
    assert "differs within the query" in project.error(OF_QUERIES, LINEAR, asserting("mrr >= 0.5 by half"))


def test_a_constant_score_gains_nothing_from_a_file_sorted_by_relevance(project):
    project.write("data.csv", pd.DataFrame({"qid": np.arange(40) // 4, "y": [1, 0, 0, 0] * 10, "p": 0.5}))
    assert project.value(OF_QUERIES, SCORED, asserting("mrr >= 0.9")) == pytest.approx((1 + 1 / 2 + 1 / 3 + 1 / 4) / 4)


def test_a_failure_names_the_worst_queries_and_counts_those_left_out(project):
    project.write("data.csv", queried(12, 5).assign(p=lambda rows: rows["x2"]).drop(columns=X))
    assert project.one(OF_QUERIES, SCORED, asserting("mrr >= 0.95 with 95% confidence")).message == (
        """\
mrr 0.770 is below 0.950 by 0.180

  g.modelval.toml:8   it = "mrr >= 0.95 with 95% confidence"
  given predictions `p`, all rows scored once, seed 0, 60 rows

  worst queries  rows  relevant  first at    mrr
  q11               5         1         5  0.200
  q3                5         1         2  0.500
  q4                5         2         2  0.500
  q8                5         2         2  0.500

  interval        0.556 to 0.899, each limit one-sided at 95%; jackknife
  note            queries with nothing relevant are left out: 2 of 12"""
    )


def test_a_cut_that_no_query_reaches_cannot_be_judged(project):
    project.write("data.csv", queried().assign(p=lambda rows: rows["x0"]))
    reason = project.error(OF_QUERIES, SCORED, asserting("recall_at(8) >= 0.9"))
    assert reason == "recall_at(8) is the same in any order, since no query has more than 8 rows\nLower k."
