"""Every shortcut gives what plain fits give, does run, and steps aside for the user's own classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from samples import DATA, labelled, measured, validation, worded
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from pytest_modelval import shortcuts
from pytest_modelval.sources.auto import AutoPreprocessor

SCALER = "sklearn.preprocessing.StandardScaler"
LOGISTIC = "sklearn.linear_model.LogisticRegression"
CLASSIFYING = "[thresholds]\nlog_loss = 9\naccuracy = 0.1\nauc_macro = 0.1"
REGRESSING = "[thresholds]\nmae = 99\nmax_error = 99"


@dataclass
class Case:
    rows: pd.DataFrame
    steps: list[str]
    saves: tuple[type, str]  # a method that it calls less often
    more: str = ""
    thresholds: str = CLASSIFYING
    tolerance: float = 0.0
    needs_a_library_class: bool = True

    def gate(self, last=None):
        steps = ", ".join(f'{{ estimator = "{path}" }}' for path in [*self.steps[:-1], last or self.steps[-1]])
        return DATA, f"[model]\nsteps = [{steps}]", self.more, self.thresholds


AWKWARD = labelled(labels=("a", "b", "c")).assign(x1=lambda rows: rows["x1"] * 1e3 + 1e6, x2=0.1)
MIXED = labelled().assign(x1=lambda rows: rows["x1"].mask(rows.index % 9 == 0), kind=["p", "q", None, "r"] * 30)
SEARCH = "[model.search]\nspace = { logisticregression__C = [0.01, 1.0] }\n" + validation(folds=3)
LOOCV = validation(scheme="loocv")
NEIGHBOURS = "sklearn.neighbors.KNeighborsClassifier"


def searching(parameter):
    return f"[model.search]\nspace = {{ {parameter} = [1, 3, 6] }}\nvalidation.folds = 2\n" + validation(folds=2)


CASES = {
    # A frame's columns lie in memory as an array's rows do, and a solver's sums follow that to rounding.
    shortcuts.Arrays: Case(labelled(), [LOGISTIC], (pd.DataFrame, "take"), tolerance=1e-12),
    shortcuts.ChecksOnce: Case(labelled(), [LOGISTIC], (BaseEstimator, "_validate_params")),
    shortcuts.DirectScaler: Case(AWKWARD, [SCALER, LOGISTIC], (StandardScaler, "fit")),
    shortcuts.DirectLinear: Case(labelled(), [LOGISTIC], (LogisticRegression, "predict_proba")),
    shortcuts.DirectAuto: Case(
        MIXED, [LOGISTIC], (AutoPreprocessor, "fit"), 'preprocess = "auto"', tolerance=1e-9, needs_a_library_class=False
    ),
    shortcuts.PickledCopies: Case(labelled(), [LOGISTIC], (BaseEstimator, "__sklearn_clone__")),
    shortcuts.TopClass: Case(
        labelled(labels=("a", "b", "c")), ["sklearn.neighbors.KNeighborsClassifier"], (KNeighborsClassifier, "predict")
    ),
    shortcuts.SharedPrefix: Case(
        labelled(), ["sklearn.decomposition.PCA", LOGISTIC], (PCA, "_fit"), SEARCH, needs_a_library_class=False
    ),
    shortcuts.LeastSquares: Case(
        measured(40), [SCALER, "sklearn.linear_model.Ridge"], (Ridge, "fit"), LOOCV, REGRESSING, 1e-9
    ),
    shortcuts.NaiveBayes: Case(AWKWARD[:50], [SCALER, "sklearn.naive_bayes.GaussianNB"], (GaussianNB, "fit"), LOOCV, tolerance=1e-9),
    shortcuts.Discriminant: Case(
        labelled(50), ["sklearn.discriminant_analysis.LinearDiscriminantAnalysis"], (LinearDiscriminantAnalysis, "fit"), LOOCV,
        tolerance=1e-9,
    ),
    shortcuts.NeighboursLeftOut: Case(labelled(50), [SCALER, NEIGHBOURS], (KNeighborsClassifier, "fit"), LOOCV),
    shortcuts.NeighbourCounts: Case(labelled(), [NEIGHBOURS], (KNeighborsClassifier, "fit"), searching("kneighborsclassifier__n_neighbors")),
    shortcuts.ForestSizes: Case(
        labelled(), [SCALER, "sklearn.ensemble.ExtraTreesClassifier"], (ExtraTreesClassifier, "fit"),
        searching("extratreesclassifier__n_estimators"),
    ),
    shortcuts.BoostingLengths: Case(
        measured(), ["sklearn.ensemble.GradientBoostingRegressor"], (GradientBoostingRegressor, "fit"),
        searching("gradientboostingregressor__n_estimators"), REGRESSING,
    ),
    shortcuts.CountedTerms: Case(
        worded(), ["sklearn.feature_extraction.text.TfidfVectorizer", LOGISTIC], (TfidfVectorizer, "fit_transform"),
        tolerance=1e-9, needs_a_library_class=False,
    ),
}  # fmt: skip


@pytest.fixture(params=list(shortcuts.SHORTCUTS), ids=lambda shortcut: type(shortcut).__name__)
def shortcut(request):
    return request.param


@pytest.fixture
def case(project, shortcut):
    case = CASES[type(shortcut)]
    project.write("data.csv", case.rows)
    return case


def with_and_without(project, monkeypatch, shortcut, case, gate):
    """Each round's scores and the calls of the method that it saves: with the shortcut, and then with only the others."""
    owner, name = case.saves
    original, calls = getattr(owner, name), []

    def counting(*arguments, **keywords):
        calls.append(name)
        return original(*arguments, **keywords)

    counting.__wrapped__ = original
    monkeypatch.setattr(owner, name, counting)
    everything = shortcuts.SHORTCUTS
    for chosen in (everything, [other for other in everything if other is not shortcut]):
        monkeypatch.setattr(shortcuts, "SHORTCUTS", chosen)
        calls.clear()
        verdicts = project.run(*gate)
        assert verdicts.passed, verdicts
        yield np.concatenate([[verdict.value, *verdict.rounds] for verdict in verdicts]), len(calls)


def test_it_saves_work_and_changes_no_score(project, monkeypatch, shortcut, case):
    (quick, fewer), (plain, more) = with_and_without(project, monkeypatch, shortcut, case, case.gate())
    assert fewer < more
    assert quick == pytest.approx(plain, rel=case.tolerance, abs=0)


def test_all_together_they_give_the_scores_of_none(project, monkeypatch, case):
    quick = [verdict.value for verdict in project.run(*case.gate())]
    monkeypatch.setattr(shortcuts, "SHORTCUTS", [])
    assert quick == pytest.approx([verdict.value for verdict in project.run(*case.gate())], rel=1e-8)


def test_a_subclass_is_run_as_it_is_written(project, monkeypatch, shortcut, case):
    module, _, name = case.steps[-1].rpartition(".")
    project.write("own.py", f"import {module}\nclass {name}({module}.{name}): pass")
    (quick, fewer), (plain, more) = with_and_without(project, monkeypatch, shortcut, case, case.gate(f"own:{name}"))
    assert (fewer == more) == case.needs_a_library_class
    assert quick == pytest.approx(plain, rel=case.tolerance, abs=0)


def test_a_timed_model_takes_no_shortcut(project, monkeypatch, shortcut, case):
    (_, fewer), (_, more) = with_and_without(project, monkeypatch, shortcut, case, (*case.gate(), "fit_time = 99"))
    assert fewer == more > 0
