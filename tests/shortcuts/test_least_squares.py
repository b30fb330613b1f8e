"""Leave-one-out without refits, on data that strains it."""

import json

import pytest
from samples import DATA, LINEAR, MSE, X, asserting, measured, validation
from sklearn import linear_model
from sklearn import model_selection as ms
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

AWKWARD = {
    "plain": lambda rows: rows,
    "scales and offsets": lambda rows: rows.assign(x0=rows["x0"] * 300 + 1e4, x1=rows["x1"] / 30),
    "a constant column": lambda rows: rows.assign(x2=7.0),
    "an outlier": lambda rows: rows.assign(x0=rows["x0"].where(rows.index != 3, 40)),
    "collinear": lambda rows: rows.assign(x2=rows["x0"] + 1e-7 * rows["x2"]),
    "a column that one row has": lambda rows: rows.assign(x2=(rows.index == 3) * 1.0),
    "lopsided units": lambda rows: rows.assign(x0=rows["x0"] * 1e8),
}


def steps_aside(shape, scaled, name, params):
    if scaled and "fit_intercept" in params:  # each round would centre the columns elsewhere
        return True
    is_penalised = name == "Ridge"
    return {
        "collinear": not is_penalised,
        "a column that one row has": scaled or not is_penalised,
        "lopsided units": not scaled,
    }.get(shape, False)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", AWKWARD)
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    ("name", "params"), [("LinearRegression", {}), ("Ridge", {"alpha": 3.0}), ("Ridge", {"fit_intercept": False})]
)
def test_the_leave_one_out_shortcut_equals_real_refits(project, shape, scaled, name, params):
    reshape = AWKWARD[shape]
    project.write("data.csv", rows := reshape(measured(25)))
    model = make_pipeline(*[StandardScaler()] * scaled, getattr(linear_model, name)(**params))
    errors = rows["y"] - ms.cross_val_predict(model, rows[X], rows["y"], cv=ms.LeaveOneOut())
    settings = ", ".join(f"{key} = {json.dumps(value)}" for key, value in params.items())
    steps = '{ estimator = "sklearn.preprocessing.StandardScaler" }, ' * scaled
    steps += f'{{ estimator = "sklearn.linear_model.{name}", params = {{ {settings} }} }}'
    mae, worst = project.run(
        DATA, f"[model]\nsteps = [{steps}]", validation(scheme="loocv"), "[thresholds]\nmae = 99\nmax_error = 99"
    )
    assert (mae.value, worst.value) == pytest.approx((errors.abs().mean(), errors.abs().max()), abs=1e-8)
    assert ("exact shortcut" in mae.message) != steps_aside(shape, scaled, name, params)


def test_the_shortcut_steps_aside_for_subclasses_timings_and_ill_conditioning(project):
    project.write("data.csv", measured(25))
    project.write("own.py", "from sklearn.linear_model import Ridge as Base\nclass Ridge(Base): pass")
    scheme = validation(scheme="loocv")
    assert project.one(DATA, '[model]\nestimator = "own:Ridge"', scheme, MSE).evidence.notes == []
    assert project.run(DATA, LINEAR, scheme, MSE, "fit_time = 9")["mse"].evidence.notes == []
    project.write("data.csv", AWKWARD["collinear"](measured(25)))
    assert project.one(DATA, LINEAR, scheme, asserting("mse <= 99")).evidence.notes == []
