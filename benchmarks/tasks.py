"""Given predictions for ranking, forecasts and labels, against the tests that one would write by hand."""

import json

import numpy as np
import pandas as pd

from benchmarks.harness import Workload, print_races

RANKING = """
[dataset]
path = "data.parquet"
target = "relevance"
query = "query"
[model]
ranking = "score"
[thresholds]
ndcg = "ndcg(10) >= 0.1"
mrr = 0.1
precision = "precision_at(5) >= 0.1"
"""
RANKING_BY_HAND = """
import pandas as pd
from sklearn.metrics import ndcg_score

def test():
    rows = pd.read_parquet("data.parquet").sort_values(["query", "score"], ascending=[True, False])
    relevance, scores = (rows[name].to_numpy().reshape(-1, 100) for name in ("relevance", "score"))
    judged = relevance.any(axis=1)
    relevance, scores = relevance[judged], scores[judged]
    record("ndcg", ndcg_score(relevance, scores, k=10))
    record("mrr", (1 / ((relevance > 0).argmax(axis=1) + 1)).mean())
    record("precision", (relevance[:, :5] > 0).mean())
"""
FORECASTS = """
[dataset]
path = "history.parquet"
test = "forecasts.parquet"
target = "sales"
time = "day"
series = ["store", "item"]
[model]
predicted = "forecast"
[validation]
season = 7
[thresholds]
mase = 9
wape = 9
beats_last_week = "mae < dummy"
"""
FORECASTS_BY_HAND = """
import pandas as pd
from sklearn.metrics import mean_absolute_error

def test():
    keys = ["store", "item"]
    history, rows = pd.read_parquet("history.parquet").sort_values("day"), pd.read_parquet("forecasts.parquet")
    history["scale"] = history.groupby(keys)["sales"].diff(7).abs()
    rows = rows.join(history.groupby(keys)["scale"].mean(), on=keys)
    errors = (rows["sales"] - rows["forecast"]).abs()
    record("mase", (errors / rows["scale"]).mean())
    record("wape", errors.sum() / rows["sales"].abs().sum())
    week = history.groupby(keys).tail(7)
    week = week.assign(weekday=week["day"].dt.weekday, naive=week["sales"])[[*keys, "weekday", "naive"]]
    rows = rows.assign(weekday=rows["day"].dt.weekday).merge(week)
    assert errors.mean() < mean_absolute_error(rows["sales"], rows["naive"])
    record("beats_last_week", mean_absolute_error(rows["sales"], rows["forecast"]))
"""
LABELS = """
[dataset]
path = "data.parquet"
target = {target}
[model]
predicted = {predicted}
[thresholds]
f1_micro = 0.1
f1_macro = 0.1
f1_samples = 0.1
hamming_loss = 0.5
"""
LABELS_BY_HAND = """
import pandas as pd
from sklearn.metrics import f1_score, hamming_loss
from sklearn.preprocessing import MultiLabelBinarizer

def test():
    rows = pd.read_parquet("data.parquet")
    {matrices}
    for average in ("micro", "macro", "samples"):
        record(f"f1_{{average}}", f1_score(truth, said, average=average))
    record("hamming_loss", hamming_loss(truth, said))
"""
FROM_LISTS = """coder = MultiLabelBinarizer(sparse_output=True)
    truth, said = coder.fit_transform(rows["tags"]), coder.transform(rows["said"])"""
FROM_COLUMNS = "truth, said = rows.iloc[:, :200].to_numpy(), rows.iloc[:, 200:].to_numpy()"
TAGS = [f"tag{index}" for index in range(200)]


def queries(count):
    def write(folder):
        rng = np.random.default_rng(0)
        relevance = rng.choice(4, count * 100, p=[0.9, 0.05, 0.03, 0.02])
        rows = {"query": np.arange(count).repeat(100), "relevance": relevance}
        pd.DataFrame(rows | {"score": relevance + rng.normal(size=len(relevance))}).to_parquet(folder / "data.parquet")

    return Workload(f"{count:,} queries of 100 rows", write, {"gate": RANKING}, RANKING_BY_HAND, 2)


def series(count):
    def write(folder):
        rng = np.random.default_rng(0)
        day, code = np.divmod(np.arange(count * 228), count)
        level = rng.lognormal(3, 1, count)[code] * (1 + day % 7 / 10)
        rows = pd.DataFrame({"store": code % 50, "item": pd.Series(code // 50).map("item {}".format)})
        rows = rows.assign(day=np.datetime64("2024-01-01", "s") + day * 86_400, sales=rng.gamma(9, level / 9))
        rows[day < 200].to_parquet(folder / "history.parquet", index=False)
        rows.assign(forecast=level)[day >= 200].to_parquet(folder / "forecasts.parquet", index=False)

    return Workload(f"{count:,} series of 228 days", write, {"gate": FORECASTS}, FORECASTS_BY_HAND, 2)


def labels(rows, as_lists):
    def write(folder):
        rng = np.random.default_rng(0)
        truth = rng.integers(100, size=(rows, 200), dtype=np.uint8) == 0
        truth[np.arange(rows), rng.integers(200, size=rows)] = True
        said = truth ^ (rng.integers(250, size=truth.shape, dtype=np.uint8) == 0)
        if as_lists:
            names = np.array(TAGS, object)
            frame = pd.DataFrame({"tags": [names[row] for row in truth], "said": [names[row] for row in said]})
        else:
            frame = pd.DataFrame(
                np.hstack([truth, said]).view(np.int8), columns=[*TAGS, *(f"said_{tag}" for tag in TAGS)]
            )
        frame.to_parquet(folder / "data.parquet")

    target, predicted = ("tags", "said") if as_lists else (TAGS, [f"said_{tag}" for tag in TAGS])
    return Workload(
        f"{rows:,} rows with 200 labels, as {'lists' if as_lists else 'columns'}",
        write,
        {"gate": LABELS.format(target=json.dumps(target), predicted=json.dumps(predicted))},
        LABELS_BY_HAND.format(matrices=FROM_LISTS if as_lists else FROM_COLUMNS),
        2,
    )


def main(names):
    workloads = [
        *(queries(count) for count in (10_000, 100_000)),
        *(series(count) for count in (5_000, 50_000)),
        *(labels(rows, as_lists) for as_lists in (True, False) for rows in (100_000, 1_000_000)),
    ]
    print_races(workloads, names)
