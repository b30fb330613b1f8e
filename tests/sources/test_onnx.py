"""ONNX exports, against the models that they were made from."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from samples import DATA, LOSS, MSE, OF_OUTPUTS, OF_TAGS, TAGS, X, asserting, labelled, measured, tagged, two_outputs
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, log_loss, mean_squared_error, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.needs("onnxruntime")]
HELD_OUT = DATA + "\nheld_out = true"
FRAUD = HELD_OUT + '\npositive = "fraud"'
MODEL = '[model]\nartifact = "m.onnx"'
ROWS = labelled(200, ("legit", "fraud"))
TENSOR = [("X", FloatTensorType([None, 3]))]


def export(model, inputs=TENSOR, options=None):
    Path("m.onnx").write_bytes(to_onnx(model, initial_types=inputs, options=options).SerializeToString())
    return model


def loss_of(model, x, y):
    return pytest.approx(log_loss(y, model.predict_proba(x)), abs=1e-5)


@pytest.mark.parametrize(
    "options", [None, {"zipmap": False}, {"zipmap": "columns"}, {"zipmap": False, "output_class_labels": True}], ids=str
)
@pytest.mark.parametrize("make", [LogisticRegression, GaussianNB])
@pytest.mark.parametrize("is_coded", [False, True])
def test_one_tensor_with_probabilities_as_a_map_or_a_matrix(project, options, make, is_coded):
    project.write("data.csv", ROWS)
    y = (ROWS["y"] == "fraud").astype(int) if is_coded else ROWS["y"]
    model = export(make().fit(ROWS[X], y), options=options)
    loss, accuracy = project.run(FRAUD, MODEL, LOSS, "accuracy = 0.5")
    assert (loss.value, accuracy.value) == (loss_of(model, ROWS[X], y), model.score(ROWS[X], y))
    assert "the saved model has no column names, and is given x0, x1, x2 in this order" in loss.evidence.notes


def test_classes_that_the_rows_lack_and_values(project):
    rows = labelled(300, (3, 5, 9))
    model = export(
        RandomForestClassifier(3, max_depth=2, random_state=0).fit(rows[X], rows["y"]), options={"zipmap": False}
    )
    project.write("data.csv", some := rows[rows["y"] > 3])
    assert project.value(HELD_OUT, MODEL, LOSS) == pytest.approx(
        log_loss(some["y"], model.predict_proba(some[X]), labels=[3, 5, 9]), abs=1e-5
    )
    project.write("data.csv", rows := measured())
    model = export(Ridge().fit(rows[X], rows["y"]))
    assert project.value(HELD_OUT, MODEL, MSE) == pytest.approx(
        mean_squared_error(rows["y"], model.predict(rows[X])), abs=1e-5
    )
    assert "fitted on 3 columns without names, and there are 2" in project.error(
        HELD_OUT, MODEL, 'ignore = ["x0"]', MSE
    )


@pytest.mark.parametrize("make", [SVC, LinearSVC])
def test_margins_that_the_export_calls_probabilities_rank_the_right_way(project, make):
    project.write("data.csv", ROWS)
    model = export(make().fit(ROWS[X], ROWS["y"]))
    auc, loss = project.run(FRAUD, MODEL, "[thresholds]\nauc = 0.6\nlog_loss = 9")
    assert auc.value == pytest.approx(roc_auc_score(ROWS["y"], model.decision_function(ROWS[X])), abs=1e-3)
    assert loss.reason == "the ONNX model gives no probabilities"


def test_an_input_for_each_column_goes_by_name_and_type(project):
    plans = np.where(np.arange(200) % 4, np.where(ROWS["y"] == "fraud", "007", "7"), "08")
    x = ROWS[["x0"]].assign(**{"home plan": plans, "2nd": np.arange(200) % 3})
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [1]), (OneHotEncoder(), [2]), remainder="passthrough"
    )
    inputs = [
        ("x0", FloatTensorType([None, 1])),
        ("home_plan", StringTensorType([None, 1])),
        ("_2nd", Int64TensorType([None, 1])),
    ]
    model = export(make_pipeline(encoder, LogisticRegression()).fit(x, ROWS["y"]), inputs)
    rows = x.assign(y=ROWS["y"], unused=1.5)[["2nd", "y", "unused", "home plan", "x0"]]
    project.write("data.csv", rows)
    assert project.value(FRAUD, MODEL, LOSS) == loss_of(model, x, ROWS["y"])
    project.write("data.csv", rows.assign(**{"2nd": rows["2nd"].mask(rows.index == 5)}))
    assert project.error(FRAUD, MODEL, LOSS).startswith("the model takes whole numbers in `_2nd`, which holds nan")
    project.write("data.csv", rows.drop(columns="x0"))
    assert project.error(FRAUD, MODEL, LOSS).startswith("data.csv has no column `x0`")


@pytest.mark.parametrize(("name", "keys"), [("note", ""), ("input", 'features = ["note"]')])
def test_a_text_input(project, name, keys):
    notes = [
        f"case {index} looks {label if index % 3 else 'odd'}" if index else "" for index, label in enumerate(ROWS["y"])
    ]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(notes, ROWS["y"])
    export(model, [(name, StringTensorType([None, 1]))], {TfidfVectorizer: {"locale": "C"}})
    project.write("data.csv", ROWS.assign(note=notes))
    assert project.value(FRAUD, MODEL, keys, LOSS) == pytest.approx(
        log_loss(ROWS["y"], model.predict_proba(notes)), abs=1e-3
    )


def network(weights, last, batch=None, **saving):
    nodes = [helper.make_node("MatMul", ["input", "w"], ["z"]), helper.make_node(last, ["z"], ["output"])]
    sides = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, width])
        for name, width in zip(("input", "output"), weights.shape, strict=True)
    )
    graph = helper.make_graph(
        nodes, "net", *([side] for side in sides), [numpy_helper.from_array(weights.astype("float32"), "w")]
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "m.onnx", **saving)


WEIGHTS = np.array([[-1, 1], [0, 0.5], [0, 0]])


@pytest.mark.parametrize("batch", [None, 1, 7])
def test_a_network_scores_the_classes_by_number_in_batches_of_its_own_size(project, batch):
    project.write("data.csv", ROWS)
    network(WEIGHTS, "Softmax", batch)
    expected = log_loss(ROWS["y"] == "fraud", softmax(ROWS[X].to_numpy() @ WEIGHTS, axis=1))
    assert project.value(FRAUD, MODEL, LOSS) == pytest.approx(expected, abs=1e-5)


def test_logits_are_no_probabilities_and_one_number_needs_returns(project):
    project.write("data.csv", ROWS)
    network(WEIGHTS, "Identity")
    accuracy, loss = project.run(FRAUD, MODEL, "[thresholds]\naccuracy = 0.5\nlog_loss = 9")
    assert accuracy.value == ((ROWS[X].to_numpy() @ WEIGHTS).argmax(axis=1) == (ROWS["y"] == "fraud")).mean()
    assert loss.outcome == "error"
    network(WEIGHTS[:, 1:], "Sigmoid")
    assert 'set returns = "probabilities"' in project.error(FRAUD, MODEL, LOSS)
    expected = log_loss(ROWS["y"] == "fraud", expit(ROWS[X].to_numpy() @ WEIGHTS[:, 1]))
    assert project.value(FRAUD, MODEL, 'returns = "probabilities"', LOSS) == pytest.approx(expected, abs=1e-5)


def test_weights_in_a_file_of_their_own_are_never_stale(project):
    project.write("data.csv", ROWS)
    project.gate(FRAUD, MODEL, "[cache]\ndepends_on = []", LOSS)
    values = []
    for weights in (WEIGHTS, -WEIGHTS):
        Path("m.data").unlink(missing_ok=True)
        network(weights, "Softmax", save_as_external_data=True, location="m.data", size_threshold=0)
        values.append(project.pytest().entries["g::log_loss"]["value"])
    assert values[0] < values[1]


def test_load_may_return_a_session(project):
    project.write("data.csv", ROWS)
    model = export(LogisticRegression().fit(ROWS[X], ROWS["y"]))
    project.write("serve.py", "import onnxruntime\ndef load(): return onnxruntime.InferenceSession('m.onnx')")
    assert project.value(FRAUD, '[model]\nload = "serve:load"', LOSS) == loss_of(model, ROWS[X], ROWS["y"])


@pytest.mark.parametrize("labels", [("a", "b", "c"), (3, 5, 7, 9)])
def test_one_vs_one_margins_are_converted_to_class_scores(project, labels):
    project.write("data.csv", rows := labelled(200, labels))
    model = export(SVC(decision_function_shape="ovo").fit(rows[X], rows["y"]))
    scores = model.set_params(decision_function_shape="ovr").decision_function(rows[X])
    expected = np.mean([roc_auc_score(rows["y"] == label, scores[:, index]) for index, label in enumerate(labels)])
    assert project.value(HELD_OUT, MODEL, "[thresholds]\nauc_macro = 0.6") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("labels", [("b", "a", "c"), (2, 1, 3)])
@pytest.mark.parametrize(
    "model",
    [
        BaggingClassifier(LogisticRegression(), 3, random_state=0),
        OneVsRestClassifier(LogisticRegression()),
        VotingClassifier([("a", LogisticRegression()), ("b", GaussianNB())], voting="soft", flatten_transform=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_ensemble_without_zipmap_uses_its_own_classes(project, model, labels):
    project.write("data.csv", rows := labelled(200, labels))
    model = export(clone(model).fit(rows[X], rows["y"]), options={"zipmap": False})
    loss, accuracy = project.run(HELD_OUT, MODEL, LOSS, "accuracy = 0.1")
    assert (loss.value, accuracy.value) == (loss_of(model, rows[X], rows["y"]), model.score(rows[X], rows["y"]))


def test_float32_rounding_below_zero_is_clipped(project):
    import onnxruntime

    project.write("data.csv", ROWS)
    model = export(RandomForestClassifier(20, random_state=0).fit(ROWS[X], ROWS["y"]), options={"zipmap": False})
    assert onnxruntime.InferenceSession("m.onnx").run(None, {"X": ROWS[X].to_numpy("float32")})[1].min() < 0
    expected = np.mean((model.predict_proba(ROWS[X])[:, 0] - (ROWS["y"] == "fraud")) ** 2)
    assert project.value(FRAUD, MODEL, "[thresholds]\nbrier = 0.5") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        RandomForestRegressor(2, max_depth=2, random_state=0),
        MLPRegressor(hidden_layer_sizes=4, max_iter=5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_multioutput_regressor_matches_original(project, model):
    project.write("data.csv", rows := two_outputs())
    model = export(clone(model).fit(rows[X], rows[["heat", "cool"]]))
    expected = mean_squared_error(rows["cool"], model.predict(rows[X])[:, 1])
    value = project.value(OF_OUTPUTS, "held_out = true", MODEL, asserting("mse[cool] <= 999"))
    assert value == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (MultiOutputClassifier(LogisticRegression()), {"zipmap": False}),
        (OneVsRestClassifier(LogisticRegression()), {"zipmap": False}),
        (RandomForestClassifier(3, max_depth=2, random_state=0), {"zipmap": False}),
        (MLPClassifier(4, max_iter=50, random_state=0), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_multilabel_classifier_matches_original(project, model, options):
    project.write("data.csv", rows := tagged())
    model = export(clone(model).fit(rows[X], rows[TAGS]), options=options)
    scores = model.predict_proba(rows[X])
    scores = np.column_stack([one[:, 1] for one in scores]) if isinstance(scores, list) else scores
    expected = f1_score(rows[TAGS], model.predict(rows[X]), average="micro"), roc_auc_score(rows[TAGS], scores)
    verdicts = project.run(OF_TAGS, "held_out = true", MODEL, "[thresholds]\nf1_micro = 0.1\nauc_macro = 0.1")
    assert [verdict.value for verdict in verdicts] == pytest.approx(expected, abs=2e-3), verdicts
