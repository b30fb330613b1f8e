"""How a model's predictions and scores move under a perturbation."""

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, LINEAR, LOGISTIC, TREE, X, answered, asserting, folds, labelled, measured, validation
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import pytest_modelval

YES = DATA + '\npositive = "yes"'
FIVE = validation(folds=5)
MORE = "[perturbations.more]\nadd = { x0 = 0.5 }"
FLAT = "[perturbations.flat]\nset = { x0 = 0 }"
OUTAGE = '[perturbations.outage]\nblank = ["x0"]'


def thresholds(*assertions):
    return "[thresholds]\n" + "\n".join(f't{index} = "{text}"' for index, text in enumerate(assertions))


def by_hand(rows, changed, model, features=X):
    """Each fold's truth, and its probabilities before and after."""
    for train, test in folds(5).split(rows, rows["y"]):
        fitted = clone(model).fit(rows[features].iloc[train], rows["y"].iloc[train])
        sides = (fitted.predict_proba(side[features].iloc[test])[:, 1] for side in (rows, changed))
        yield rows["y"].iloc[test] == "yes", *sides


@pytest.mark.parametrize("jobs", [0, 2])
def test_every_measure_equals_the_same_done_by_hand(project, frame, jobs):
    model = DecisionTreeClassifier(max_depth=4, random_state=0)
    rounds = list(by_hand(frame, frame.assign(x0=frame["x0"] + 0.5), model))
    _, before, after = map(np.concatenate, zip(*rounds, strict=True))
    expected = {
        "agreement(more) >= 0.5": np.mean((before > 0.5) == (after > 0.5)),
        "max_difference(more) <= 0.5": np.abs(before - after).max(),
        "rises(more) <= 0": np.mean(after > before),
        "falls(more) <= 0": np.mean(after < before),
        "falls(more)[no] <= 0": np.mean(after > before),
        "auc >= 0.5 under more": np.mean([roc_auc_score(truth, new) for truth, _, new in rounds]),
        "min(accuracy) >= 0.5 under more": min(accuracy_score(truth, new > 0.5) for truth, _, new in rounds),
        "auc >= 0.5": np.mean([roc_auc_score(truth, old) for truth, old, _ in rounds]),
    }
    verdicts = project.run(YES, TREE, "params = { max_depth = 4 }", FIVE, MORE, thresholds(*expected), jobs=jobs)
    assert [verdict.value for verdict in verdicts] == pytest.approx(list(expected.values()))
    assert min(expected.values()) > 0


def test_references_are_scored_under_it_too_except_clean_and_train(project, frame):
    models = LOGISTIC.replace("[model]", "[models.it]"), TREE.replace("[model]", "[models.old]"), "gated = false"
    assertions = [f"accuracy >= {name} - 0.01 under flat" for name in ("clean", "train", "old", "dummy")]
    verdicts = project.run(YES, *models, FIVE, FLAT, thresholds(*assertions))
    plain = project.one(YES, LOGISTIC, FIVE, asserting("accuracy >= train - 0.01"))
    old = project.value(YES, TREE, FIVE, FLAT, asserting("accuracy >= 0.1 under flat"))
    expected = [plain.value, plain.deciding.reference, old, 0.5]
    assert [verdict.deciding.reference for verdict in verdicts] == pytest.approx(expected)


def test_a_model_that_is_named_clean_keeps_its_name(project, frame):
    models = LOGISTIC.replace("[model]", "[models.it]"), TREE.replace("[model]", "[models.clean]"), "gated = false"
    verdict = project.one(YES, *models, FIVE, FLAT, asserting("accuracy >= clean under flat"))
    assert verdict.deciding.reference == project.value(YES, TREE, FIVE, FLAT, asserting("accuracy >= 0.1 under flat"))


def test_it_costs_no_fit_and_never_reaches_training_rows(project, frame):
    project.write(
        "spy.py",
        """
        from sklearn.linear_model import LogisticRegression
        class Spy(LogisticRegression):
            def fit(self, x, y):
                print((x["x0"] == 0).sum(), file=open("fits", "a"), flush=True)
                return super().fit(x, y)
        """,
    )
    assertions = thresholds("agreement(flat) >= 0.1", "auc >= clean - 0.5 under flat", "rises(more) >= 0.1")
    assert all(project.run(YES, '[model]\nestimator = "spy:Spy"', FIVE, FLAT, MORE, assertions))
    assert (project.path / "fits").read_text().split() == ["0"] * 5


def test_only_changed_rows_count_and_slices_go_by_the_rows_as_they_were(project):
    rows = labelled(300)
    project.write("data.csv", rows := rows.assign(member=rows["x0"] > 0.6).drop(columns="x0"))
    rounds = by_hand(rows, rows.assign(member=True), LogisticRegression(), ["x1", "x2", "member"])
    _, before, after = map(np.concatenate, zip(*rounds, strict=True))
    others = np.count_nonzero(~rows["member"])
    assertions = thresholds("agreement(all) >= 0.1 by member", "accuracy >= 0.1 under all by member")
    agreement, accuracy = project.run(YES, LOGISTIC, FIVE, "[perturbations.all]\nset = { member = true }", assertions)
    assert agreement.value == pytest.approx(1 - np.count_nonzero((before > 0.5) != (after > 0.5)) / others)
    assert [(part.name, part.rows) for part in agreement.parts] == [("member == false", others)]
    assert agreement.notes == [f"all changes {others} of 300 scored rows, and only those count"]
    assert [part.rows for part in accuracy.parts] == [others, 300 - others]


@pytest.mark.parametrize("model", [LOGISTIC, '[model]\nestimator = "sklearn.svm.LinearSVC"'])
def test_a_linear_model_is_monotone_with_or_without_probabilities(project, frame, model):
    rises, falls = project.run(YES, model, MORE, thresholds("rises(more) >= 1", "falls(more) <= 0"))
    assert (rises.value, falls.value) == (1, 0)


@pytest.mark.parametrize(("kind", "nudge"), [("float64", "1e-14"), ("float32", "2e-7")])
def test_rounding_is_no_move(project, kind, nudge):
    project.write("data.csv", measured())
    project.write("serve.py", f"def f(rows): return (rows['x1'].add(9) * (1 + {nudge} * rows['x0'])).astype('{kind}')")
    gate = DATA, 'held_out = true\n[model]\nfunction = "serve:f"', MORE, "[perturbations.other]\nadd = { x1 = 1e-4 }"
    verdicts = project.run(*gate, thresholds("max_difference(more) <= 0", "rises(more) <= 0", "rises(other) <= 0"))
    assert [bool(verdict) for verdict in verdicts] == [False, True, False]


@pytest.mark.parametrize("scheme", ["loocv", "bootstrap", "timeseries", "holdout", "training"])
def test_a_regression_moves_by_its_coefficient_under_any_scheme(project, scheme):
    project.write("data.csv", measured(200))
    gate = DATA, LINEAR, validation(scheme=scheme), MORE
    largest, error = project.run(*gate, thresholds("max_difference(more) <= 2", "mae <= clean under more"))
    assert largest.value == pytest.approx(1, abs=0.2)
    assert error.outcome == "failed"


def test_a_model_that_refuses_the_changed_rows_fails_only_their_thresholds(project, frame):
    assertions = thresholds("auc >= 0.5 under outage", "agreement(outage) >= 0.5", "rises(more) >= 1", "auc >= 0.5")
    verdicts = project.run(YES, LOGISTIC, OUTAGE, MORE, assertions)
    assert [verdict.outcome for verdict in verdicts] == ["error", "error", "passed", "passed"]
    for verdict in verdicts[:2]:
        assert verdict.headline == "under outage, fold 1 of 10 raised ValueError: Input X contains NaN."


@pytest.mark.parametrize(
    "model",
    [
        'estimator = "xgboost.XGBClassifier"\nparams = { n_estimators = 9, enable_categorical = true }',
        'estimator = "lightgbm.LGBMClassifier"\nparams = { n_estimators = 20, verbose = -1 }',
        'estimator = "sklearn.linear_model.LogisticRegression"\npreprocess = "auto"\nsearch.space = { C = [1, 9] }',
    ],
)
def test_a_category_keeps_its_meaning_when_the_others_are_gone(project, model):
    rows = labelled(400)
    project.write("data.csv", rows.assign(plan=np.where((rows["y"] == "yes") == (rows.index % 10 > 0), "z", "a")))
    gate = YES, 'features = ["plan"]\n[model]', model, FIVE, '[perturbations.z]\nset = { plan = "z" }'
    assert project.value(*gate, asserting("selection_rate >= 0.5 under z")) == 1


def test_a_saved_model_gets_its_categories_as_it_knows_them(project):
    rows = labelled(200)
    rows["branch"] = np.where((rows["y"] == "yes") == (rows.index % 10 > 0), "007", "012")
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["branch"])), LogisticRegression())
    joblib.dump(model.fit(rows[["branch"]], rows["y"]), "model.joblib")
    project.write("data.csv", rows)
    gate = YES, 'held_out = true\n[model]\nartifact = "model.joblib"\n[perturbations]\np.swap.branch = ["007", 12]'
    assert project.value(*gate, asserting("accuracy >= 0.5 under p")) == pytest.approx(0.1)


def test_a_function_is_asked_again_only_about_the_changed_rows(project):
    project.write("data.csv", pd.DataFrame({"member": np.arange(100) < 70, "x": np.arange(100) % 9 / 9}))
    project.write(
        "serve.py", "def f(rows):\n print(len(rows), file=open('calls', 'a'), flush=True)\n return rows.sum(axis=1)"
    )
    gate = '[dataset]\npath = "data.csv"\nheld_out = true\n[model]\nfunction = "serve:f"\n[perturbations]\np.set.member = 1'
    assert project.value(gate, asserting("rises(p) >= 1")) == 1
    assert (project.path / "calls").read_text().split() == ["100", "30"]


def test_a_dict_may_hold_the_function_itself():
    gate = {
        "dataset": {"frame": labelled(), "target": "y", "positive": "yes"},
        "model": {"estimator": LogisticRegression()},
        "perturbations": {"less": {"function": lambda rows, by: rows.assign(x0=rows["x0"] - by), "params": {"by": 1}}},
        "thresholds": {"monotone": "falls(less) >= 1"},
    }
    assert all(pytest_modelval.run(gate))


def test_a_column_that_the_model_does_not_see_is_said_to_be_so(project, frame):
    verdict = project.one(YES, 'ignore = ["x0"]', LOGISTIC, MORE, asserting("agreement(more) >= 1"))
    assert (verdict.value, verdict.notes) == (1, ["more changes x0, and so none of this model's features"])


@pytest.mark.parametrize(
    ("model", "scheme", "assertion", "message"),
    [
        (GIVEN, "", "agreement(more) >= 0.5", "under more, given predictions cannot be perturbed"),
        (LOGISTIC, 'scheme = "oob"', "auc >= 0.5 under more", "out-of-bag"),
        (LOGISTIC, 'scheme = "bootstrap"\nestimate = ".632"', "accuracy >= 0.5 under more", "scores training rows"),
        (LOGISTIC, "", "rises_macro(more) <= 0", "must follow one class"),
    ],
)
def test_what_cannot_be_perturbed_is_an_error(project, model, scheme, assertion, message):
    project.write("data.csv", answered(120, 20, x0=labelled()["x0"]))
    forest = model.replace("linear_model.LogisticRegression", "ensemble.RandomForestClassifier")
    assert message in project.error(DATA, forest, "[validation]", scheme, MORE, asserting(assertion))


def test_an_edited_perturbation_is_never_served_from_the_cache(project, frame):
    def value(amount, size):
        project.write("edit.py", f"def f(rows): return rows.assign(x1=rows['x1'] * {size})")
        table = f'[perturbations.p]\nadd = {{ x0 = {amount} }}\nfunction = "edit:f"\n[cache]\ndepends_on = []'
        project.gate(YES, LOGISTIC, table, asserting("max_difference(p) <= 0.99"))
        entry = project.pytest().entries["g::it"]
        return entry["value"], entry["cached"]

    first, again, other_key, other_code = value(1, 1), value(1, 1), value(2, 1), value(2, 30)
    assert again == (first[0], True)
    assert len({first[0], other_key[0], other_code[0]}) == 3


def test_a_failure_of_monotony_lists_the_rows_that_fell_most(project, frame):
    gate = YES, TREE, "params = { max_depth = 4 }", FIVE, MORE
    assert project.one(*gate, asserting("falls(more) <= 0")).message == (
        """\
falls(more) 0.125 is above 0.000 by 0.125

  g.modelval.toml:13   it = "falls(more) <= 0"
  DecisionTreeClassifier, stratified 5-fold, seed 0, 120 rows × 3 features

  falls most        class  before  after     by
  data.csv line 11    yes   1.000  0.000  1.000
  data.csv line 37    yes   1.000  0.000  1.000
  data.csv line 14    yes   1.000  0.444  0.556
  data.csv line 95    yes   0.500  0.000  0.500
  data.csv line 32    yes   0.600  0.100  0.500"""
    )


def test_a_drop_from_clean_is_explained_on_the_changed_rows(project, frame):
    assert project.one(YES, LOGISTIC, FIVE, FLAT, asserting("accuracy >= clean ± noise under flat")).message == (
        """\
accuracy under flat fell by 0.175, 0.775 → 0.600, worse in 5 of 5 folds:
  it is below 0.615 (clean - noise) by 0.015

  g.modelval.toml:12   it = "accuracy >= clean ± noise under flat"
  LogisticRegression, stratified 5-fold, seed 0, 120 rows × 3 features

  fold  clean    now  change       -0.160┆                   │0
     1  0.750  0.583  -0.167            ●┆                   │
     2  0.667  0.542  -0.125             ┆    ●              │
     3  0.875  0.625  -0.250  ●          ┆                   │
     4  0.792  0.625  -0.167            ●┆                   │
     5  0.792  0.625  -0.167            ●┆                   │

  moves most         class  before  after     by
  data.csv line 120    yes   0.930  0.222  0.708
  data.csv line 111    yes   0.910  0.207  0.703
  data.csv line 47     yes   0.950  0.259  0.690
  data.csv line 59     yes   0.873  0.302  0.571
  data.csv line 7      yes   0.915  0.346  0.569

  truth \\ predicted  no  yes  recall
  no                 56    4   0.933
  yes                44   16   0.267

  interval        0.440 to 0.760, each limit one-sided at 99%; paired jackknife
                  × 1.25
  catches         a drop of 0.217, four times in five
  lost most       x2 <= -0.7355: 0.710 → 0.484 on 31 rows
  weakest slice   x2 <= -0.7355: 0.484 on 31 rows
  newly wrong     32 rows (11 newly right): data.csv lines 3, 7, 12, 15, 18
  surest misses   data.csv lines 114, 50, 55, 28, 49"""
    )
