"""Leave-one-out without refits for neighbours, naive Bayes and discriminants, on data that strains it."""

import numpy as np
import pandas as pd
import pytest
from samples import X, labelled, measured
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

import pytest_modelval

pytestmark = pytest.mark.filterwarnings("ignore")
AWKWARD = {
    "scales and offsets": lambda rows: rows.assign(x0=rows["x0"] * 3e4 + 1e5, x1=rows["x1"] / 30),
    "a constant column": lambda rows: rows.assign(x2=0.0),
    "an outlier": lambda rows: rows.assign(x0=rows["x0"].where(rows.index != 3, 400)),
    "collinear": lambda rows: rows.assign(x2=rows["x0"] + 1e-7 * rows["x2"]),
    "a column that one row has": lambda rows: rows.assign(x2=(rows.index == 3) * 1.0),
    "ties": lambda rows: rows.assign(**rows[X].round()),
    "a repeated row": lambda rows: rows.assign(**rows[X].iloc[[1, *range(1, len(rows))]].reset_index(drop=True)),
    "a class of one": lambda rows: rows.assign(y=rows["y"].where(rows.index != 7, rows["y"].min() * 2)),
}
MODELS = {
    "bayes": [GaussianNB()],
    "scaled bayes": [StandardScaler(), GaussianNB(var_smoothing=0.1)],
    "ranged bayes": [MinMaxScaler(), GaussianNB(var_smoothing=0.1)],
    "discriminant": [LinearDiscriminantAnalysis()],
    "neighbours": [KNeighborsClassifier(4)],
    "scaled neighbours": [StandardScaler(), KNeighborsClassifier(4, weights="distance", algorithm="brute")],
    "neighbours' values": [MaxAbsScaler(), KNeighborsRegressor(3, p=1)],
}


def gated(rows, steps):
    """A verdict, and each row's prediction as a metric is given it."""
    seen = []
    is_regression = rows["y"].dtype == float

    def spy(y_true, y_pred):
        seen.append(y_pred)
        return 1

    gate = {
        "dataset": {"frame": rows, "target": "y"},
        "model": {"estimator": make_pipeline(*steps)},
        "validation": {"scheme": "loocv"},
        "metrics": {
            "spy": {"function": spy, "better": "higher", "needs": "values" if is_regression else "probabilities"}
        },
        "thresholds": {"spy": 0.5, "score": "mae < 99" if is_regression else "accuracy > 0"},
    }
    verdict = pytest_modelval.run(gate, jobs=0)["score"]
    return verdict, max(seen, key=len)


def is_solved(verdict):
    return any(note.startswith("exact shortcut: leave-one-out") for note in verdict.evidence.notes)


@pytest.mark.parametrize("shape", AWKWARD)
@pytest.mark.parametrize("name", MODELS)
def test_it_equals_real_refits(name, shape):
    is_regression = "values" in name
    rows = AWKWARD[shape](measured(48) if is_regression else labelled(48, ("a", "b", "c")))
    verdict, said = gated(rows, MODELS[name])
    model = make_pipeline(*MODELS[name])
    expected = cross_val_predict(
        model, rows[X].to_numpy(), rows["y"], cv=LeaveOneOut(), method="predict" if is_regression else "predict_proba"
    )
    assert said == pytest.approx(expected, abs=1e-8)
    steps_aside = {"ties": "neighbours" in name, "collinear": name == "discriminant"}
    if shape != "a class of one":  # which may leave too many of these few rows in doubt
        assert is_solved(verdict) != steps_aside.get(shape, False)


@pytest.mark.parametrize(
    "model", [GaussianNB(priors=[0.9, 0.1]), LinearDiscriminantAnalysis(priors=[0.9, 0.1])], ids=repr
)
def test_stated_priors_hold_in_every_round(model):
    rows = labelled(40, (0, 1))
    verdict, said = gated(rows, [model])
    assert is_solved(verdict)
    assert said == pytest.approx(
        cross_val_predict(model, rows[X], rows["y"], cv=LeaveOneOut(), method="predict_proba")[:, 1]
    )


def test_means_that_lie_in_line_are_left_to_the_solver():
    noise = np.random.default_rng(0).normal(size=(20, 2))
    rows = pd.DataFrame(np.vstack([noise + step for step in range(3)]), columns=X[:2]).assign(
        y=np.repeat([0, 1, 2], 20)
    )
    assert not is_solved(gated(rows, [LinearDiscriminantAnalysis()])[0])
