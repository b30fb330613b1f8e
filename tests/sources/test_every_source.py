"""What every source, and the fitted models that it gives, must do."""

import joblib
import numpy as np
import pytest
from samples import DATA, LOGISTIC, X, asserting, labelled
from sklearn.linear_model import LogisticRegression

from pytest_modelval.sources.registry import CLASSES
from pytest_modelval.spec import sources
from pytest_modelval.spec.problems import GateError

# The gate's tables, and the model's name in it.
CASES = {
    sources.ESTIMATOR: (LOGISTIC, "model"),
    sources.SAVED: ('held_out = true\n[model]\nartifact = "model.joblib"', "model"),
    sources.LOADED: ('held_out = true\n[model]\nload = "serve:load"', "model"),
    sources.FUNCTION: ('held_out = true\n[model]\nfunction = "serve:predict"\nreturns = "probabilities"', "model"),
    sources.GIVEN: ('[model]\npredicted = "p"\nprobabilities = { no = "p_no", yes = "p_yes" }', "model"),
    sources.DUMMY: (LOGISTIC, "dummy"),
}
SERVE = """
import joblib
def load(): return joblib.load("model.joblib")
def predict(frame): return load().predict_proba(frame)
"""
MORE = "[perturbations.more]\nadd = { x0 = 1 }"
TRAINING, SCORED = np.arange(80), np.arange(80, 120)
BOTH = ["labels", "probabilities"]


@pytest.fixture(params=CLASSES, ids=lambda entry: CLASSES[entry].rpartition(":")[2])
def entry(request):
    return request.param


@pytest.fixture
def source_on(project, entry, pytester):
    project.write("serve.py", SERVE)
    pytester.syspathinsert()
    earlier = labelled(seed=5)
    model = LogisticRegression().fit(earlier[X], earlier["y"])
    joblib.dump(model, "model.joblib")

    def source(rows):
        no, yes = model.predict_proba(rows[X]).T
        project.write("data.csv", rows.assign(p=model.predict(rows[X]), p_no=no, p_yes=yes))
        table, name = CASES[entry]
        prepared = project.prepare(DATA, f"features = {X}", table, MORE, asserting("accuracy > dummy under more"))
        return prepared.experiments[name].source

    return source


def outputs(source, rows, asked=BOTH, spare=()):
    model = source.fit(TRAINING, {})
    return model.predict(model.features_of(rows), asked, spare).values


def test_a_table_leads_to_its_source(source_on, entry):
    source = source_on(labelled())
    assert source.facts is source.model.source is entry
    assert source.description


def test_it_gives_a_class_and_a_distribution_for_each_row(source_on):
    given = outputs(source_on(labelled()), SCORED)
    given.setdefault("labels", given["probabilities"].argmax(axis=1))  # a function gives one or the other
    assert given["probabilities"].sum(axis=1) == pytest.approx(np.ones(len(SCORED)))
    assert given["labels"].tolist() == given["probabilities"].argmax(axis=1).tolist()


def test_a_rows_answer_depends_on_neither_the_other_rows_nor_the_other_outputs(source_on):
    source, some = source_on(labelled()), np.array([7, 3, 3, 39])
    together = outputs(source, SCORED)
    for name in together.keys() & BOTH:
        assert outputs(source, SCORED[some], [name])[name] == pytest.approx(together[name][some], abs=1e-15)
        assert np.array_equal(outputs(source, SCORED, [name], spare=BOTH)[name], together[name])


def test_under_a_perturbation_it_answers_as_for_rows_that_were_so(source_on, entry):
    rows = labelled()
    model = source_on(rows).fit(TRAINING, {})
    if entry is sources.GIVEN:
        with pytest.raises(GateError, match="given predictions cannot be perturbed"):
            model.under("more")
        return
    changed = model.under("more")
    answers = changed.predict(changed.features_of(SCORED), BOTH).values["probabilities"]
    by_hand = rows.assign(x0=rows["x0"] + (rows.index >= len(TRAINING)))
    assert answers == pytest.approx(outputs(source_on(by_hand), SCORED)["probabilities"], abs=1e-12)


def test_the_scored_rows_labels_do_not_reach_it(source_on):
    rows = labelled()
    flipped = rows.assign(y=rows["y"].where(rows.index < len(TRAINING), "yes"))
    honest = outputs(source_on(rows), SCORED)["probabilities"]
    assert np.array_equal(outputs(source_on(flipped), SCORED)["probabilities"], honest)


def test_if_it_runs_a_model_its_fingerprint_follows_the_features(source_on, entry):
    rows = labelled()
    nudged = rows.assign(x2=rows["x2"] + 1e-9 * (rows.index == 119))
    first, again, other = (source_on(frame).fingerprint() for frame in (rows, rows, nudged))
    assert first == again
    assert (first != other) == entry.runs_a_model
