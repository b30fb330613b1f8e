"""A function that predicts, scored as it is."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from samples import ACCURACY, DATA, LOGISTIC, LOSS, MSE, X, labelled, measured, validation
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score

HELD_OUT = DATA + "\nheld_out = true"
PRELUDE = """
import time
import numpy as np, pandas as pd
from scipy.special import expit, softmax
"""
# The positive class sorts first, so that no mix-up of the columns goes unnoticed.
ROWS = labelled(120, ("legit", "fraud"))
CHANCE = expit(2 * ROWS["x0"] - 1)
IS_FRAUD = ROWS["y"] == "fraud"
FRAUD = HELD_OUT + '\npositive = "fraud"'


@pytest.fixture
def serving(project):
    project.write("data.csv", ROWS)

    def table(expression, keys="", before=""):
        body = f"def predict(frame):\n    p = expit(2 * frame['x0'] - 1)\n    return {expression}\n"
        project.write("serve.py", f"{PRELUDE}{before}\n{body}")
        return f'[model]\nfunction = "serve:predict"\n{keys}'

    return table


@pytest.mark.parametrize(
    ("expression", "keys"),
    [
        ("np.where(p > 0.5, 'fraud', 'legit')", ""),
        ("['fraud' if one > 0.5 else 'legit' for one in p]", "batch_size = 7"),
        ("('fraud' if one > 0.5 else 'legit' for one in p)", ""),
        ("p.sort_values().gt(0.5).map({True: 'fraud', False: 'legit'})", ""),
        ("pd.Categorical(np.where(p > 0.5, 'fraud', 'legit'))", ""),
        ("[{'label': 'fraud' if one > 0.5 else 'legit'} for one in p]", ""),
        ("p > 0.5", ""),
        ("(p > 0.5).astype(int).tolist()", "batch_size = 1"),
        ("(p <= 0.5).astype(int)", 'classes = ["fraud", "legit"]'),
    ],
)
def test_labels_in_any_usual_form(project, serving, expression, keys):
    assert project.value(FRAUD, serving(expression, keys), ACCURACY) == ((CHANCE > 0.5) == IS_FRAUD).mean()


@pytest.mark.parametrize(
    ("expression", "keys"),
    [
        ("p", ""),
        ("p.to_numpy()[:, None]", "batch_size = 50"),
        ("np.column_stack([p, 1 - p])", ""),
        ("np.column_stack([1 - p, p]).tolist()", 'classes = ["legit", "fraud"]'),
        ("pd.DataFrame({'legit': 1 - p, 'fraud': p})", ""),
        ("pd.DataFrame({'legit': 1 - p})", ""),
        ("pd.DataFrame({'score': p})", ""),
        ("[{'LEGIT': 1 - one, 'FRAUD': one} for one in p]", ""),
    ],
)
def test_probabilities_in_any_usual_form(project, serving, expression, keys):
    model = serving(expression, f'returns = "probabilities"\n{keys}')
    loss, accuracy = project.run(FRAUD, model, LOSS, "accuracy = 0.5")
    assert loss.value == pytest.approx(log_loss(IS_FRAUD, CHANCE))
    assert accuracy.value == ((CHANCE > 0.5) == IS_FRAUD).mean()


def test_a_ranking_gives_an_auc_and_no_labels(project, serving):
    auc, accuracy = project.run(
        FRAUD, serving("frame['x0']", 'returns = "ranking"'), "[thresholds]\nauc = 0.6\naccuracy = 0.5"
    )
    assert auc.value == pytest.approx(roc_auc_score(IS_FRAUD, ROWS["x0"]))
    assert (
        accuracy.reason == 'serve:predict gives no labels\nIf it can, have it return them, and set returns = "labels".'
    )


def test_a_matrix_is_in_sorted_class_order(project, serving):
    project.write("data.csv", rows := labelled(120, ("c", "a", "b")))
    model = serving("softmax(frame.to_numpy(), axis=1)", 'returns = "probabilities"')
    assert project.value(HELD_OUT, model, LOSS) == pytest.approx(
        log_loss(rows["y"], softmax(rows[X].to_numpy(), axis=1))
    )


def test_values_and_clusters(project, serving):
    project.write("data.csv", rows := measured())
    assert project.value(HELD_OUT, serving("frame['x0'] + 10"), MSE) == pytest.approx(
        ((rows["x0"] + 10 - rows["y"]) ** 2).mean()
    )
    project.write("data.csv", ROWS)
    scores = {
        size: [
            one.value
            for one in project.run(
                HELD_OUT,
                serving("np.where(p > 0.5, 'b', 'a')", f"batch_size = {size}"),
                "[thresholds]\nari = 0.1\nsilhouette = 0.1",
            )
        ]
        for size in (1, 500)
    }
    assert scores[1] == scores[500]
    assert min(scores[1]) > 0.1


def test_a_word_that_is_no_class_counts_as_wrong(project, serving):
    verdict = project.one(
        FRAUD, serving("np.where(p > 0.5, 'fraud', np.where(p < 0.2, 'legit', 'unsure'))", "batch_size = 4"), ACCURACY
    )
    assert verdict.value == (((CHANCE > 0.5) & IS_FRAUD) | ((CHANCE < 0.2) & ~IS_FRAUD)).mean()
    assert verdict.evidence.notes == ["some of its labels are no class, and count as wrong"]


NOT_LABELS = 'Set `returns` on the model if these are "probabilities" or a "ranking", or `classes` if they are codes.'


@pytest.mark.parametrize(
    ("expression", "returns", "reason"),
    [
        ("['legit'] * (50 if len(p) == 50 else 19)", "labels", "serve:predict returned 19 answers for 20 rows, on data.csv lines 102 to 121"),
        ("None", "labels", "serve:predict returned None for 50 rows, on data.csv lines 2 to 51\nReturn an answer for each row."),
        ("['legit'] * 49 + [np.nan]", "labels", "serve:predict predicted nan for data.csv line 51\nThe batch was data.csv lines 2 to 51."),
        ("p.mask(p.index == 3)", "probabilities", "serve:predict predicted nan for data.csv line 5\nThe batch was data.csv lines 2 to 51."),
        ("[0.5] * 49 + [None]", "probabilities", "serve:predict predicted nan for data.csv line 51\nThe batch was data.csv lines 2 to 51."),
        ("[[0.5, 0.5]] * 49 + [[0.5, 0.6]]", "probabilities", "serve:predict returned probabilities that are negative or do not sum to 1 for data.csv line 51\nThe batch was data.csv lines 2 to 51."),
        ("[1.5] * 50", "probabilities", "serve:predict returned probabilities that are negative or do not sum to 1 for data.csv line 2\nThe batch was data.csv lines 2 to 51."),
        ("[0.25] * 50", "labels", f"serve:predict gave the label `0.25`, which is no class, on data.csv lines 2 to 51\nThe classes are fraud, legit. {NOT_LABELS}"),
        ("['Fraud'] + ['legit'] * 49", "labels", "serve:predict gave the label `Fraud`, which is no class, on data.csv lines 2 to 51\nThe classes are fraud, legit. Spell them as the target does."),
        ("np.ones((50, 2))", "labels", f"serve:predict returned 2 columns, and not one label a row, on data.csv lines 2 to 51\n{NOT_LABELS}"),
        ("pd.DataFrame(np.column_stack([p, 1 - p]))", "probabilities", "serve:predict returned the columns 0 and 1, and either may be `fraud`, on data.csv lines 2 to 51\nName the columns for their classes, or set `classes` on the model."),
    ],
)  # fmt: skip
def test_a_bad_answer_names_the_batchs_lines(project, serving, expression, returns, reason):
    assert project.error(FRAUD, serving(expression, f'returns = "{returns}"\nbatch_size = 50'), ACCURACY) == reason


def test_one_column_needs_to_know_the_positive_class(project, serving):
    reason = project.error(HELD_OUT, serving("p", 'returns = "probabilities"'), LOSS)
    assert reason.startswith('returns = "probabilities" needs to know which class is positive')


def test_an_exception_names_the_batchs_lines(project, serving):
    reason = project.error(FRAUD, serving("['legit'] * 100 if len(p) == 100 else 1 / 0", "batch_size = 100"), ACCURACY)
    assert reason.splitlines()[:2] == [
        "serve:predict, on data.csv lines 102 to 121, raised ZeroDivisionError: division by zero",
        "  serve.py:7 in predict",
    ]


@pytest.mark.parametrize("jobs", [0, 1])
def test_the_timeout_is_for_each_batch_and_ends_a_hang(project, serving, jobs):
    model = serving("time.sleep(0.4 if len(p) == 25 else 60) or ['legit'] * 25", "batch_size = 25")
    started = time.monotonic()
    reason = project.error(FRAUD, model, validation(timeout=1.2), ACCURACY, jobs=jobs)
    assert reason.startswith("serve:predict, on data.csv lines 102 to 121, ran past its timeout")
    assert time.monotonic() - started < 50


def test_a_row_is_predicted_once_however_many_rounds_score_it(project, serving):
    logged = serving(
        "[print(x, file=log, flush=True) or 'legit' for x in frame['x0']]", before="log = open('calls', 'a')"
    )
    tables = logged.replace("[model]", "[models.served]"), LOGISTIC.replace("[model]", "[models.new]")
    assert len(project.run(FRAUD, *tables, validation(folds=3, repeats=4), ACCURACY, jobs=2)) == 2
    assert sorted(map(float, (project.path / "calls").read_text().split())) == sorted(ROWS["x0"])


def test_it_sees_its_features_and_params_and_no_training_rows(project):
    project.write("data.csv", ROWS)
    project.write("test.csv", labelled(30, ("legit", "fraud"), seed=1))
    project.write(
        "serve.py",
        """
        async def predict(frame, answer):
            assert list(frame) == ["x2", "x0"] and len(frame) == 30
            return [answer] * 30
    """,
    )
    model = '[model]\nfunction = "serve:predict"\nfeatures = ["x2", "x0"]\nparams.answer = "legit"'
    assert project.value(DATA, 'test = "test.csv"', model, ACCURACY) == 0.5
    misspelt = project.error(DATA, 'test = "test.csv"', model.replace("answer", "anwser"), ACCURACY)
    assert misspelt == "serve:predict has no parameter `anwser`\ndid you mean `answer`?"


def test_it_is_not_handed_a_copy_of_the_target(project, serving):
    model = serving("frame['verdict']")
    project.write("data.csv", ROWS.assign(verdict=ROWS["y"]))
    assert project.error(FRAUD, model, ACCURACY).startswith("the feature `verdict` copies the target")


@pytest.mark.parametrize(
    ("dataset", "keys", "problem"),
    [
        (DATA, "", "a function's model may have been trained on these rows"),
        (HELD_OUT, "refit = true", "`refit` applies to a model, and this is a function"),
        (HELD_OUT, 'preprocess = "auto"', "`preprocess` has no effect, since this model is not fitted here"),
        (HELD_OUT, 'classes = ["a", "a"]', "`classes` names a label twice"),
    ],
)
def test_keys_that_do_not_go_with_it_are_refused(project, serving, dataset, keys, problem):
    assert problem in project.refusal(dataset, serving("p", keys), ACCURACY)


def test_a_long_run_counts_its_batches(project, serving):
    project.gate(FRAUD, serving("time.sleep(0.15) or ['legit'] * 10", "batch_size = 10"), ACCURACY)
    project.write(
        "conftest.py",
        """
        from pytest_modelval.report import progress
        progress.QUIET_SECONDS[False] = progress.EVERY_SECONDS[False] = 0
    """,
    )
    project.pytest().stdout.re_match_lines([r"g.modelval.toml: batch [2-9] of 12, \d+ s"])


class Service(BaseHTTPRequestHandler):
    slope = 2

    def do_POST(self):
        rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if self.path.endswith("key=open-sesame") else 403)
        self.end_headers()
        self.wfile.write(json.dumps([expit(self.slope * row["x0"] - 1) for row in rows]).encode())

    def log_message(self, *_):
        pass


def test_a_service_is_asked_afresh_in_each_run_and_its_address_is_never_shown(project, monkeypatch):
    project.write("data.csv", ROWS)
    project.write(
        "serve.py",
        """
        import json, urllib.request
        def predict(frame, url):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            try:
                return json.load(direct.open(url, frame.to_json(orient="records").encode()))
            except OSError as error:
                raise RuntimeError(f"{error} from {url}") from None
    """,
    )
    model = '[model]\nfunction = "serve:predict"\nreturns = "probabilities"\nparams.url.env = "MODEL_URL"'
    project.gate(FRAUD, model, "[cache]\ndepends_on = []", LOSS)
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{server.server_port}/score?key=open-sesame")
        for slope in (2, 3):
            monkeypatch.setattr(Service, "slope", slope)
            value = project.pytest().entries["g::log_loss"]["value"]
            assert value == pytest.approx(log_loss(IS_FRAUD, expit(slope * ROWS["x0"] - 1)))
        monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{server.server_port}/score?key=expired-key")
        refused = project.pytest()
        server.shutdown()
    assert "HTTP Error 403: Forbidden from $MODEL_URL" in " ".join(refused.text.split())
    assert "expired-key" not in refused.text + json.dumps(refused.report)


@pytest.mark.needs("skorch")
def test_a_pytorch_module_behind_a_function(project):
    import torch

    project.write("data.csv", ROWS)
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Softmax(-1))
    torch.save(net, "net.pt")
    project.write(
        "serve.py",
        """
        import torch
        net = torch.load("net.pt", weights_only=False)
        def predict(frame): return net(torch.tensor(frame.to_numpy("float32")))
    """,
    )
    expected = log_loss(ROWS["y"], net(torch.tensor(ROWS[X].to_numpy("float32"))).detach().numpy())
    model = '[model]\nfunction = "serve:predict"\nreturns = "probabilities"'
    assert project.value(FRAUD, model, LOSS) == pytest.approx(expected, abs=1e-6)
    reason = project.error(FRAUD, '[model]\nartifact = "net.pt"', LOSS)
    assert reason.startswith("net.pt seems to be a PyTorch file\nWrite a function that loads it and predicts")
