"""Checks of the scored rows against the training rows."""

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import DATA, LOGISTIC, X, asserting, labelled, measured, validation
from sklearn.linear_model import LinearRegression, LogisticRegression

FILES = '[dataset]\npath = "old.csv"\ntest = "new.csv"'
LABELLED = FILES + '\ntarget = "y"'
FOREST = '[model]\nestimator = "sklearn.ensemble.RandomForestClassifier"\nparams = { n_estimators = 20 }'


def thresholds(*assertions):
    return "[thresholds]\n" + "\n".join(f't{index} = "{text}"' for index, text in enumerate(assertions))


def write(project, old, new):
    """Each is a frame, or the values of a column `c`."""
    for name, rows in (("old.csv", old), ("new.csv", new)):
        project.write(name, rows if isinstance(rows, pd.DataFrame) else pd.DataFrame({"c": rows, "other": "same"}))


def index_of(training, scored):
    t, s = (np.maximum(np.array(counts) / sum(counts), 1e-4) for counts in (training, scored))
    return ((s - t) * np.log(s / t)).sum()


def psi_by_hand(old, new):
    edges = [-np.inf, *np.nanquantile(old, np.arange(1, 10) / 10), np.inf]
    return index_of(*([*np.histogram(side[~np.isnan(side)], edges)[0], np.isnan(side).sum()] for side in (old, new)))


def normal(rows, mean=0.0, seed=0):
    return np.random.default_rng([seed, rows]).normal(mean, 1, rows).round(6)


def repeated(**counts):
    return [None if name == "gap" else name for name, count in counts.items() for _ in range(count)]


def test_numbers_are_counted_in_the_training_deciles(project):
    old, new = normal(1000), np.where(np.arange(400) < 40, np.nan, normal(400, 1))
    write(project, old, new)
    verdicts = project.run(FILES, thresholds("missing[c] <= 0.5", "unseen[C] <= 0.5", "psi[`c`] <= 9"))
    outside = np.mean((new < old.min()) | (new > old.max()))
    assert [verdict.value for verdict in verdicts] == pytest.approx([0.1, outside, psi_by_hand(old, new)])
    assert outside > 0


DAYS = pd.date_range("2024-01-01", periods=400)


@pytest.mark.parametrize(
    ("old", "new", "missing", "unseen", "counts"),
    [
        (repeated(a=60, b=40), repeated(a=10, b=20, x=5, z=5, gap=10), 0.2, 0.2, ([60, 40, 0, 0], [10, 20, 10, 10])),
        ([1] * 98 + [0] * 2, [1] * 50 + [0] * 50, 0, 0, ([98, 2], [50, 50])),
        ([0] * 98 + [1] * 2, [0] * 50 + [1] * 50, 0, 0, ([98, 2], [50, 50])),
        ([True] * 98 + [False] * 2, [True] * 50 + [False] * 50, 0, 0, ([98, 2], [50, 50])),
        ([5] * 100, [5] * 100, 0, 0, ([1], [1])),
        ([5] * 100, [4] * 10 + [5] * 60 + [6] * 30, 0, 0.4, ([0, 100, 0], [10, 60, 30])),
        ([None] * 100, [None] * 50, 1, 0, ([1], [1])),
        ([None] * 100, [None] * 30 + [1.5] * 10, 0.75, 0.25, ([100, 0], [30, 10])),
        (repeated(a=100), [None] * 50, 1, 0, ([100, 0], [0, 50])),
        (DAYS[:300], DAYS[300:], 0, 1, ([30] * 10, [0] * 9 + [100])),
        (DAYS[:300].strftime("%d/%m/%Y"), DAYS[:300:3].strftime("%d/%m/%Y"), 0, 0, ([1], [1])),
        ([*range(100), np.inf], [*range(100), -np.inf], 0, 1 / 101, ([10] * 9 + [11], [11] + [10] * 9)),
    ],
    ids=[
        "categories",
        "a common flag",
        "a rare flag",
        "booleans",
        "a constant",
        "a constant that moves",
        "empty in both",
        "empty in training",
        "empty in the batch",
        "later dates",
        "the same dates",
        "infinities",
    ],
)
def test_each_kind_of_column_gets_the_right_answer(project, old, new, missing, unseen, counts):
    write(project, old, new)
    verdicts = project.run(FILES, thresholds("missing[c] <= 0.9", "unseen[c] <= 0.9", "psi[c] <= 1"))
    assert [verdict.value for verdict in verdicts] == pytest.approx([missing, unseen, index_of(*counts)])


def test_parquet_gives_what_text_gives(project):
    def rows(count, shift):
        return pd.DataFrame(
            {
                "day": DAYS[shift : shift + count],
                "plan": pd.Categorical(np.resize(["a", "b", "c", "d"][: 3 + bool(shift)], count)),
                "word": np.resize(["x", "", "y", "y"][: 3 + bool(shift)], count),
                "count": pd.array(np.resize([1, None, 3, 9][: 3 + bool(shift)], count), "Int64"),
                "small": normal(count, shift / 50).astype("float32").round(2),
            }
        )

    write(project, old := rows(300, 0), new := rows(200, 50))
    old.to_parquet("old.parquet")
    new.to_parquet("new.parquet")
    assertions = thresholds("missing[*] <= 0.9", "unseen[*] <= 0.9", "psi[*] <= 9")
    text, typed = (project.run(files, assertions) for files in (FILES, FILES.replace("csv", "parquet")))
    for ours, theirs in zip(text, typed, strict=True):
        assert [part.value for part in ours.parts] == pytest.approx([part.value for part in theirs.parts])


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (lambda rows: [f"ticket number {row} is late" for row in rows], "`c` holds free text"),
        (lambda rows: [f"K{row}" for row in rows], "`c` holds ids"),
        (lambda rows: [f"K{row % 12000 if row % 4 else 0}" for row in rows], "`c` has 9,001 categories"),
        (lambda rows: [f"0{row % 9 + 1}/0{row % 7 + 1}/2024" for row in rows], "its day or its month first"),
    ],
)
def test_a_column_with_no_distribution_is_refused_and_the_others_are_judged(project, cells, reason):
    write(project, cells(range(24_000)), cells(range(24_000, 25_000)))
    gaps, each = project.run(FILES, thresholds("missing[*] <= 0", "psi[*] <= 0.2"))
    assert gaps
    assert each.outcome == "error"
    assert reason in each.headline
    assert {part.name: part.outcome for part in each.parts} == {"[other]": "passed", "[c]": "error"}


def test_hundreds_of_categories_are_judged_on_enough_rows(project):
    old, alike, other = (np.random.default_rng(seed).integers(low, 500, 30_000) for seed, low in enumerate((0, 0, 250)))
    outcomes = []
    for new in (alike, other):
        write(project, *([f"K{code}" for code in side] for side in (old, new)))
        outcomes.append([one.outcome for one in project.run(FILES, thresholds("psi[c] <= 0.1", "drift_auc <= 0.55"))])
    assert outcomes == [["passed", "passed"], ["failed", "failed"]]


def test_a_word_among_numbers_is_named(project):
    write(project, normal(100), [*normal(99), "oops"])
    assert "new.csv line 101: `oops` in column `c` is not a number" in project.error(FILES, asserting("psi[c] <= 0.2"))


@pytest.mark.parametrize(
    ("rows", "mean", "assertion", "outcome"),
    [
        (20, 3, "psi[c] <= 0.2", "error"),
        (20, 0, "drift_auc <= 0.9", "error"),
        (50, 0, "psi[c] <= 0.05", "error"),
        (50, 0, "drift_auc <= 0.6", "error"),
        (50, 3, "psi[c] <= 0.05", "failed"),
        (50, 3, "drift_auc <= 0.6", "failed"),
        (2000, 0, "psi[c] <= 0.05", "passed"),
        (2000, 0, "drift_auc <= 0.6", "passed"),
        (5, 9, "unseen[c] <= 0", "failed"),
    ],
)
def test_a_small_batch_is_judged_only_if_chance_cannot_explain_it(project, rows, mean, assertion, outcome):
    write(project, normal(1000), normal(rows, mean))
    assert project.one(FILES, asserting(assertion)).outcome == outcome


def test_a_few_more_gaps_may_be_chance_but_are_a_fact(project):
    write(project, repeated(a=900, gap=100), repeated(a=34, gap=6))
    against_training, fixed = project.run(FILES, thresholds("missing[c] <= train + 0.02", "missing[c] <= 0.12"))
    assert fixed.outcome == "failed"
    assert against_training.reason == (
        """\
missing[c] is not judged: on 40 rows, chance alone can reach 0.225
It is 0.150, and its bound is 0.120. Score more rows, or raise the bound."""
    )


def test_one_column_that_has_certainly_drifted_fails_the_threshold(project):
    write(project, *(pd.DataFrame({"a": normal(n, mean), "b": normal(n, seed=1)}) for n, mean in ((900, 0), (60, 3))))
    verdict = project.one(FILES, asserting("psi[*] <= 0.02"))
    assert (verdict.outcome, [part.outcome for part in verdict.parts]) == ("failed", ["failed", "error"])


def test_the_classifier_sees_drift_that_no_single_column_shows(project):
    def rows(sign):
        first = normal(1500, seed=sign + 1)
        return pd.DataFrame(
            {"noise": normal(1500, seed=sign + 5), "a": first, "b": sign * first + normal(1500, seed=sign + 9) / 3}
        )

    write(project, rows(1), rows(-1))
    each, jointly = project.run(FILES, thresholds("psi[*] <= 0.1", "drift_auc <= 0.6"))
    assert each
    assert jointly.value > 0.9
    assert sorted(row[0] for row in jointly.exhibit.rows) == ["a", "b"]


def test_the_classifier_may_not_remember_groups(project):
    groups = np.arange(3000) // 10
    project.write("data.csv", pd.DataFrame({"site": groups, "c": normal(300)[groups]}))
    gate = '[dataset]\npath = "data.csv"\ngroups = "site"', validation(folds=2), asserting("drift_auc <= 0.7")
    assert project.value(*gate) == pytest.approx(0.5, abs=0.08)


def test_each_period_is_compared_with_its_own_past_and_a_slice_with_all_of_it(project):
    values = normal(1200) + np.arange(1200) // 400
    project.write("data.csv", pd.DataFrame({"day": np.arange(1200), "c": values, "odd": np.arange(1200) % 2}))
    assertions = thresholds("psi[c] <= 0.2", "max(psi[c]) <= 0.2", "psi[c] <= 0.2 where odd == 1")
    mean, worst, odd = project.run('[dataset]\npath = "data.csv"\ntime = "day"', validation(folds=2), assertions)
    rounds = [psi_by_hand(values[:end], values[end : end + 400]) for end in (400, 800)]
    assert (mean.rounds, worst.value) == (pytest.approx(rounds), pytest.approx(max(rounds)))
    assert odd.value == pytest.approx(
        np.mean([psi_by_hand(values[:end], values[end + 1 : end + 400 : 2]) for end in (400, 800)])
    )
    assert mean.exhibit.headings[0] == "c, in fold 2 of 2"


@pytest.mark.parametrize("scheme", ["kfold", "holdout", "bootstrap", "subsample", "loocv", "training"])
def test_random_splits_can_show_only_gaps(project, mixed, scheme):
    assertions = thresholds("missing[x1] <= 0.5", "unseen[*] <= 0.1", "psi[*] <= 0.1", "drift_auc <= 0.6")
    verdicts = project.run(DATA, validation(scheme=scheme), assertions)
    assert [verdict.outcome for verdict in verdicts] == ["passed", "error", "error", "error"]
    assert verdicts["t0"].value == pytest.approx(mixed["x1"].isna().mean(), abs=0.1)


def test_the_data_is_judged_though_the_model_fails_on_it(project):
    write(project, labelled(300), labelled(100, seed=1).assign(x1=np.nan))
    verdicts = project.run(LABELLED, LOGISTIC, thresholds("accuracy >= 0.5", "missing[*] <= 0.1"), jobs=2)
    assert [(verdict.outcome, verdict.value) for verdict in verdicts] == [("error", None), ("failed", 1)]


def test_every_feature_means_each_models_own_and_weights_play_no_part(project):
    write(
        project, labelled().assign(w=1), labelled(100, seed=1).assign(w=[0] * 50 + [1] * 50, x1=[None] * 50 + [1] * 50)
    )
    models = LOGISTIC.replace("[model]", "[models.all]"), LOGISTIC.replace("[model]", "[models.few]"), 'ignore = ["x1"]'
    verdicts = project.run(LABELLED, 'weights = "w"', *models, asserting("missing[*] <= 0.1"))
    assert [verdict.value for verdict in verdicts] == [0.5, 0]


@pytest.mark.parametrize("labels", ["no column", "empty", "some", "all"])
@pytest.mark.parametrize("source", ["estimator", "artifact", "given"])
def test_the_outputs_are_compared_with_or_without_labels(project, source, labels):
    old, new = labelled(600), labelled(300, seed=1).assign(x0=lambda rows: rows["x0"] + 1)
    model = LogisticRegression().fit(old[X], old["y"])
    joblib.dump(model, "model.joblib")
    old, new = (rows.assign(p=model.predict_proba(rows[X])[:, 1]) for rows in (old, new))
    targets = {"empty": None, "some": new["y"].mask(new.index > 9), "all": new["y"]}
    write(project, old, new.assign(y=targets[labels]) if labels in targets else new.drop(columns="y"))
    table = {
        "estimator": LOGISTIC,
        "artifact": '[model]\nartifact = "model.joblib"',
        "given": '[model]\nprobabilities = { yes = "p" }',
    }[source]
    verdict = project.one(LABELLED, f"features = {X}", table, asserting("prediction_psi <= 0.1"))
    assert verdict.value == pytest.approx(psi_by_hand(old["p"].to_numpy(), new["p"].to_numpy()))
    assert verdict.evidence.confusion is None or labels == "all"


def test_a_regressions_values_and_many_classes_labels_are_compared(project):
    write(project, old := measured(400), new := measured(200, seed=1).assign(x0=1))
    line = LinearRegression().fit(old[X], old["y"])
    gate = LABELLED, '[model]\nestimator = "sklearn.linear_model.LinearRegression"', asserting("prediction_psi <= 0.1")
    assert project.value(*gate) == pytest.approx(psi_by_hand(line.predict(old[X]), line.predict(new[X])))
    write(project, old := labelled(600, list("abc")), new := labelled(300, list("abc"), seed=1).assign(x0=2))
    model = LogisticRegression().fit(old[X], old["y"])
    counts = ([np.sum(model.predict(rows[X]) == label) for label in "abc"] for rows in (old, new))
    assert project.value(LABELLED, LOGISTIC, asserting("prediction_psi <= 0.1")) == pytest.approx(index_of(*counts))


@pytest.mark.parametrize(("shift", "outcome"), [(0, "passed"), (1, "failed")])
def test_a_forests_memory_of_its_training_rows_is_not_drift(project, shift, outcome):
    write(project, labelled(1500), labelled(800, seed=1).assign(x0=lambda rows: rows["x0"] + shift))
    assert project.one(LABELLED, FOREST, asserting("prediction_psi <= 0.1")).outcome == outcome


def test_a_score_needs_the_labels_that_a_check_does_not(project):
    write(project, labelled(), labelled(seed=1).drop(columns="y"))
    assert project.error(LABELLED, LOGISTIC, asserting("accuracy >= 0.5")).startswith("new.csv has no column `y`")


def test_checks_that_could_not_fail_are_errors(project):
    write(project, labelled(), labelled(seed=1).assign(y=lambda rows: rows["y"].mask(rows.index < 9)))
    assert "is among the training files" in project.error(FILES.replace("old", "*"), asserting("psi[*] <= 0.1"))
    alone = '[dataset]\npath = "old.csv"'
    assert "no separate training score" in project.error(alone, asserting("missing[*] <= train + 0.02"))
    assertions = thresholds("accuracy >= 0.5", "missing[y] <= 0")
    assert "have been dropped" in project.run(LABELLED, 'missing_target = "drop"', LOGISTIC, assertions)["t1"].reason


@pytest.mark.parametrize(
    ("assertion", "message"),
    [
        ("psi <= 0.1", "write psi[age], or psi[*] for every feature"),
        ("drift_auc[a] <= 0.6", "is about all features, so it takes no [column]"),
        ("psi[a] <= train", "already compares with the training rows"),
        ("missing[a] <= dummy", "is about the data, which is the same for `dummy`"),
        ("psi[a] <= 0.1 with 95% confidence", "has no interval"),
        ("accuracy >= 0.5", "this file has no [model]"),
    ],
)
def test_mistakes_in_a_check(project, assertion, message):
    assert message in project.refusal(FILES, asserting(assertion))


def test_a_failure_ranks_the_columns_and_shows_the_worst(project):
    old = pd.DataFrame({"plan": repeated(basic=400, plus=200), "age": normal(600)})
    write(project, old, pd.DataFrame({"plan": repeated(basic=150, plus=50, trial=70, gap=30), "age": normal(300)}))
    project.gate(FILES, asserting("psi[*] <= 0.2"))
    result = project.pytest("--modelval-html=report.html")
    assert result.entries["g::it"]["message"] == (
        """\
psi[plan] 2.662 is above 0.200 by 2.462

  g.modelval.toml:5   it = "psi[*] <= 0.2"
  the data alone, given test file, seed 0, 900 rows

                  rows  value     bound
  [plan]  failed   300  2.662  <= 0.200
  [age]   passed   300  0.023  <= 0.200

  plan            training                scored
  basic              66.7%  ████████████   50.0%  █████████
  plus               33.3%  ██████         16.7%  ███
  trial (unseen)      0.0%                 23.3%  ████
  missing             0.0%                 10.0%  ██

  rerun           pytest g.modelval.toml::it"""
    )
    assert '<th scope="row" class="text">trial (unseen)</th>' in (project.path / "report.html").read_text("utf-8")


def test_a_failed_score_names_the_columns_that_drifted(project):
    write(project, old := labelled(600), new := labelled(300, seed=1).assign(x0=lambda rows: rows["x0"] - 2))
    verdict = project.one(LABELLED, LOGISTIC, asserting("accuracy >= 0.7"))
    psi = psi_by_hand(old["x0"].to_numpy(), new["x0"].to_numpy())
    assert [line for line in verdict.message.splitlines() if "psi" in line] == [f"  drifted most    x0: psi {psi:.3f}"]
    project.write("data.csv", pd.concat([old, new]).assign(day=range(900)))
    later = project.one(DATA, 'time = "day"', LOGISTIC, validation(folds=2), asserting("accuracy >= 0.7"))
    assert f"drifted most    x0: psi {psi:.3f} in fold 2 of 2" in later.message
