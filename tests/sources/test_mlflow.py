"""MLflow's folders, and a registry on this machine."""

import os
import sys

import pytest
from samples import ACCURACY, DATA, LOSS, X, labelled
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
pytestmark = pytest.mark.filterwarnings("ignore")
HELD_OUT = DATA + "\nheld_out = true"
ROWS = labelled()


@pytest.fixture
def mlflow(project):
    import mlflow

    project.write("data.csv", ROWS[["x2", "y", "x0", "x1"]])
    return mlflow


def loss_of(model, x=ROWS[X]):
    return pytest.approx(log_loss(ROWS["y"], model.predict_proba(x)))


def test_a_folders_signature_names_the_columns_of_a_model_that_has_none(project, mlflow):
    model = LogisticRegression().fit(ROWS[X].to_numpy(), ROWS["y"])
    mlflow.sklearn.save_model(model, "saved", pip_requirements=[], signature=mlflow.models.infer_signature(ROWS[X]))
    assert project.value(HELD_OUT, '[model]\nartifact = "saved"', LOSS) == loss_of(model, ROWS[X].to_numpy())
    assert project.one(DATA, '[model]\nartifact = "saved"\nrefit = true', LOSS).rounds[1:]


def test_a_python_model_gets_the_types_of_its_signature(project, mlflow):
    project.write(
        "rule.py",
        """
        import mlflow, numpy as np

        class Rule(mlflow.pyfunc.PythonModel):
            def predict(self, context, model_input, params=None):
                return np.where((model_input["x0"] > 0.5) & (model_input["code"] == "01"), "yes", "no")

        mlflow.models.set_model(Rule())
    """,
    )
    example = ROWS[["x0"]].astype("float32").assign(code="01", count=1.0)
    mlflow.pyfunc.save_model(
        "saved", python_model="rule.py", pip_requirements=[], signature=mlflow.models.infer_signature(example)
    )
    project.write("data.csv", ROWS.assign(code="01", count=3))
    assert (
        project.value(HELD_OUT, '[model]\nartifact = "saved"', ACCURACY)
        == ((ROWS["x0"] > 0.5) == (ROWS["y"] == "yes")).mean()
    )


def test_a_registrys_alias_is_followed_in_each_run(project, mlflow, monkeypatch):
    store = f"sqlite:///{project.path}/registry.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    client = mlflow.MlflowClient(store, store)
    client.create_registered_model("churn")
    project.gate(HELD_OUT, '[model]\nartifact = "models:/churn@champion"', "[cache]\ndepends_on = []", LOSS)
    for version, strength in ((1, 0.01), (2, 1)):
        model = LogisticRegression(C=strength).fit(ROWS[X], ROWS["y"])
        mlflow.sklearn.save_model(model, f"v{version}", pip_requirements=[])
        client.create_model_version("churn", (project.path / f"v{version}").as_uri())
        client.set_registered_model_alias("churn", "champion", version)
        assert project.pytest().entries["g::log_loss"]["value"] == loss_of(model)
    reason = project.error(HELD_OUT, '[model]\nartifact = "models:/churn/9"', LOSS, jobs=1)
    assert reason.startswith("fetching models:/churn/9 raised MlflowException")


RMSE = "[thresholds]\nrmse = 99"
BUNDLING_MODELS = {
    "at_load": "from scoring import compute_score\n",
    "at_predict": "def compute_score(x):\n    import scoring\n    return scoring.compute_score(x)\n",
}


def save_python_model(project, mlflow, name, expression, preamble="", **options):
    source = f"""import mlflow
{preamble}
class Model(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return {expression}

mlflow.models.set_model(Model())
"""
    mlflow.pyfunc.save_model(
        name, python_model=str(project.write("model_source.py", source)), pip_requirements=[], **options
    )


def save_bundling_model(project, mlflow, name, offset, preamble):
    """Save a model whose RMSE on `y = 2 * x0` is `offset`, which only its bundled `scoring.py` knows."""
    module = project.write(f"source_{name}/scoring.py", f"def compute_score(x): return 2 * x + {offset}")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(module.parent)
        save_python_model(project, mlflow, name, 'compute_score(model_input["x0"])', preamble, code_paths=[str(module)])
    sys.modules.pop("scoring", None)
    project.write("data.csv", ROWS.assign(y=2 * ROWS["x0"]))


@pytest.mark.parametrize("source", ['artifact = "{}"', 'load = "mlflow.pyfunc:load_model"\nparams.model_uri = "{}"'])
@pytest.mark.parametrize("import_time", BUNDLING_MODELS)
def test_models_bundling_same_module_name_run_their_own_code(project, mlflow, import_time, source):
    offsets = {"accurate": 0.1, "biased": 4}
    for name, offset in offsets.items():
        save_bundling_model(project, mlflow, name, offset, BUNDLING_MODELS[import_time])
    project.write("scoring.py", "def predict(frame): return 2 * frame['x0'] + 7")
    local = '[models.local]\nfunction = "scoring:predict"'
    models = [f"[models.{name}]\n{source.format(name)}" for name in offsets]
    verdicts = project.run(HELD_OUT, 'trusted = ["x0"]', local, *models, RMSE)
    assert [verdict.value for verdict in verdicts] == pytest.approx([7, 0.1, 4]), verdicts
    assert "scoring" not in sys.modules


def test_cached_load_with_shadowed_module_is_an_error(project, mlflow):
    save_bundling_model(project, mlflow, "saved", 4, "import scoring\ncompute_score = scoring.compute_score\n")
    project.write("scoring.py", "def compute_score(x): return 2 * x")
    project.write(
        "registry.py", "import mlflow, scoring\nMODEL = mlflow.pyfunc.load_model('saved')\ndef load(): return MODEL"
    )
    reason = project.error(HELD_OUT, 'trusted = ["x0"]', '[model]\nload = "registry:load"', RMSE)
    assert reason.startswith("the model bundles scoring, but is loaded with another module")


@pytest.mark.parametrize(("columns", "expected"), [(X, 1.0), ([*X, "bonus"], 3.0)])
def test_optional_signature_column_is_passed_only_if_present(project, mlflow, columns, expected):
    specs = [mlflow.types.ColSpec("double", "x0"), mlflow.types.ColSpec("double", "bonus", required=False)]
    signature = mlflow.models.ModelSignature(mlflow.types.Schema(specs))
    save_python_model(
        project, mlflow, "saved", '0 * model_input["x0"] + model_input.get("bonus", 1)', signature=signature
    )
    project.write("data.csv", ROWS.assign(bonus=3)[columns].assign(y=0))
    assert project.value(HELD_OUT, '[model]\nartifact = "saved"', RMSE) == expected


@pytest.mark.parametrize("names", [[None, None], [0, 1]], ids=["unnamed", "numbered"])
def test_signature_without_column_names_is_matched_by_position(project, mlflow, names):
    signature = mlflow.models.ModelSignature(
        mlflow.types.Schema([mlflow.types.ColSpec("double", name) for name in names])
    )
    save_python_model(project, mlflow, "saved", "model_input.iloc[:, 0] - model_input.iloc[:, 1]", signature=signature)
    project.write("data.csv", "a,b,y\n5,1,2\n9,2,5\n")
    assert project.value(HELD_OUT, '[model]\nartifact = "saved"', RMSE) == 2


def test_workers_keep_the_variable_that_disables_telemetry(project):
    project.write("data.csv", ROWS)
    project.write(
        "serve.py",
        "import os\ndef predict(frame): return ['yes' if 'PYTEST_CURRENT_TEST' in os.environ else None] * len(frame)",
    )
    assert project.value(HELD_OUT, '[model]\nfunction = "serve:predict"', ACCURACY, jobs=1) == 0.5
