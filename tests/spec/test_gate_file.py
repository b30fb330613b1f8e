import json

import jsonschema
import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st
from samples import ACCURACY, IRIS, TREE, validation

from pytest_modelval.spec.gate import read_specs
from pytest_modelval.spec.positions import Positions
from pytest_modelval.spec.problems import MalformedGate
from pytest_modelval.spec.schema import json_schema


def test_every_problem_is_shown_at_once(project):
    message = project.refusal("""
        [dataset]
        builtin = "irsi"
        [model]
        estimater = "sklearn.svm.SVC"
        [validation]
        flods = 3
        seed = -1
        [thresholds]
        acuracy = 0.9
        mine = "f1_macro >= 0.9 ± sd"
    """)
    assert (
        message
        == """\
error: `builtin` must be one of "breast_cancer", "diabetes", "digits", "iris", "wine"
 --> g.modelval.toml:2:11
  |
2 | builtin = "irsi"
  |           ^^^^^^
help: did you mean "iris"?

error: unknown key `estimater`
 --> g.modelval.toml:4:1
  |
4 | estimater = "sklearn.svm.SVC"
  | ^^^^^^^^^
help: did you mean `estimator`?

error: unknown key `flods`
 --> g.modelval.toml:6:1
  |
6 | flods = 3
  | ^^^^^
help: did you mean `folds`?

error: `seed` must be a whole number (at least 0 and at most 4,294,967,295)
 --> g.modelval.toml:7:8
  |
7 | seed = -1
  |        ^^

error: unknown metric `acuracy`
 --> g.modelval.toml:9:1
  |
9 | acuracy = 0.9
  | ^^^^^^^
help: did you mean `accuracy`?

error: expected a number, a percentage, `std` or `noise`
  --> g.modelval.toml:10:27
   |
10 | mine = "f1_macro >= 0.9 ± sd"
   |                           ^^"""
    )


@pytest.mark.parametrize(
    ("threshold", "complaint"),
    [
        ('accuracy = ">= 90"', "did you mean 0.9?"),
        ('accuracy = ">= 90%"', "did you mean 0.9?"),
        ('accuracy = ">= 0"', "cannot fail"),
        ('accuracy = "<= 1"', "cannot fail"),
        ('accuracy = ">= 0.5 - 0.5"', "cannot fail"),
        ('accuracy = "> 1"', "cannot pass"),
        ("accuracy = nan", "finite number"),
        ("mse = inf", "finite number"),
        ("accuracy = true", "must be text or a number"),
        ("log_loss = -0.3", "did you mean 0.3?"),
        ('neg_log_loss = "<= 0.3"', "losses are positive"),
        ('r2 = ">= 0 ± 5%"', "percentage of zero"),
        ('accuracy = ">= baseline - 5"', "did you mean 0.05 or 5%?"),
        ('accuracy = ">= basline"', "did you mean `baseline`?"),
        ('accuracy = ">= 0,9"', "decimals with a point"),
        ("selection_rate = 0.2", "no better direction"),
        ('fbeta = ">= 0.2"', "`fbeta(2)`"),
        ("accuracy_macro = 0.5", "not a per-class metric"),
        ('it = "disparity(recall) <= 0.1"', "needs `by`"),
        ('it = "min(accuracy) >= 0.1 by x"', "over rounds"),
        ('it = "max_error <= 1 with 95% confidence"', "has no interval"),
        ('it = "accuracy >= 0.5 with 0.95% confidence"', "above 50%"),
        ('it = "accuracy >= 0.5 where region == north"', "single quotes"),
        ('it = "fit_time <= 1 by region"', "no slices"),
        ('"a::b" = "accuracy >= 0.5"', "without `::`"),
        ('it = { xfail = "later" }', "`assert` is missing"),
        ("accuracy >= 0.9", "an assertion is text"),
        ("", "no thresholds"),
    ],
)
def test_a_threshold_that_judges_nothing_is_refused(project, threshold, complaint):
    assert complaint in project.refusal(IRIS, TREE, "[thresholds]", threshold)


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        ([IRIS, TREE, validation(scheme="loocv", folds=3)], "the loocv scheme does not use `folds`"),
        ([IRIS, TREE, validation(rounds=3)], "the kfold scheme does not use `rounds`"),
        ([IRIS, TREE, validation(folds=1)], "at least 2 folds"),
        ([IRIS, TREE, validation(folds="5")], "must be a whole number"),
        ([IRIS, TREE, validation(repeats=2, shuffle=False)], "every round would be the same"),
        ([IRIS, TREE, validation(scheme="timeseries", shuffle=True)], "train on the future"),
        ([IRIS, TREE, validation(scheme="predefined")], "needs `column`"),
        ([IRIS, TREE, validation(scheme="bootstrap", rounds=10**9)], "at most 1,000,000"),
        ([IRIS, TREE, "[validation]\ntimeout = nan"], "must be a number"),
        ([IRIS, 'test = "t.csv"', TREE, validation(scheme="kfold")], "would not use `dataset.test`"),
        ([IRIS, 'path = "d.csv"', TREE], "both name the data"),
        (['[dataset]\npath = "data\\new.csv"', TREE], "control character"),
        ([IRIS, 'sep = ";"', TREE], "it belongs in [dataset.read]"),
        ([IRIS, 'read.encoding = "utf-9"', TREE], "unknown encoding"),
        ([IRIS, TREE, "max_depth = 3"], "go in `params`"),
        ([IRIS, TREE, 'predicted = "p"'], "both name the model"),
        ([IRIS, TREE, "gated = false"], "no model is gated"),
        ([IRIS, '[model]\nartifact = "m.joblib"'], "may have been trained on these rows"),
        ([IRIS, '[model]\npredicted = "p"\npreprocess = "auto"'], "has no effect"),
        ([IRIS, '[model]\nsteps = [{ estimator = "a.B" }, { estimatr = "c.D" }]'], "did you mean `estimator`?"),
        ([IRIS, '[models.dummy]\nestimator = "a.B"'], "`dummy` is reserved"),
        ([IRIS], "has no [model]"),
        ([TREE], "[dataset] needs one of"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(project, tables, complaint):
    assert complaint in project.refusal(*tables, ACCURACY)


def test_a_file_saved_on_windows_reads_the_same(project):
    clean = project.gate(IRIS, TREE, '[thresholds]\naccuracy = ">= 0.9 ± std"')
    windows = project.write("w.modelval.toml", b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"))
    first, second = (read_specs(path)[0].thresholds[0] for path in (clean, windows))
    assert (first.assertion, first.location.line, first.location.text) == (second.assertion, 6, second.location.text)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("a = '±'".encode("cp1252"), "not UTF-8"),
        (b"# " + b"x" * 2_000_000, "at most 1,000,000 bytes"),
        (b"a = " + b"[" * 100_000, "nest at most 32 deep"),
        (b"a = " + b"[" * 40 + b"]" * 40, "nest at most 32 deep"),
        (b"a = " + b"9" * 10_000, "too many digits"),
        (b'extends = "g.modelval.toml"', "in a circle"),
        (b'extends = "nowhere.toml"', "cannot read nowhere.toml"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused(project, content, complaint):
    with pytest.raises(MalformedGate, match=complaint):
        read_specs(project.write("g.modelval.toml", content))[0]


def test_extends_merges_tables_replaces_arrays_and_keeps_each_files_paths(project, monkeypatch):
    project.write("shared/d.csv", "y,p,q\n" + "1,1,0\n0,0,0\n" * 5)
    project.write(
        "shared/policy.toml",
        """
        marks = ["slow"]
        dataset = { path = "${DATA_NAME:-missing}.csv", target = "y" }
        model.predicted = "q"
        [thresholds]
        accuracy = 0.9
        recall = 0.9
        """,
    )
    monkeypatch.setenv("DATA_NAME", "d")
    results = project.run('extends = "shared/policy.toml"\nmarks = []\nmodel.predicted = "p"\nthresholds.recall = 0.4')
    assert [(one.name, one.value, one.bound) for one in results] == [("accuracy", 1, 0.9), ("recall", 1, 0.4)]
    assert results["accuracy"].location.file.endswith("policy.toml")
    assert read_specs("g.modelval.toml")[0].marks == []


def test_an_unset_variable_is_named(project):
    reason = project.error('[dataset]\npath = "${MODELVAL_UNSET}/d.csv"\ntarget = "y"', TREE, ACCURACY)
    assert reason.startswith("the environment variable MODELVAL_UNSET is not set")


def test_positions_are_not_misled_by_comments_and_strings():
    text = """# x = 1
a = \"\"\"
x = 2 \\\"\"\" ]\"\"\"
"b.c" . 'd' = [ "]", # x
  { x = 1979-05-27 07:32:00, y = '''it's''' },
]
[[t]]
[[t]]
x = 3 # x
[t.u]
x = {
  z = 4,
}
"""
    tomli.loads(text)
    keys = Positions("f", text).keys
    paths = [("b.c", "d", 1, "y"), ("t", 1, "x"), ("t", 1, "u", "x", "z")]
    assert [(keys[path].line, keys[path].column) for path in paths] == [(5, 30), (9, 1), (12, 3)]


KEYS = st.sampled_from(
    [
        "dataset",
        "model",
        "models",
        "validation",
        "thresholds",
        "metrics",
        "cache",
        "search",
        "space",
        "steps",
        "params",
        "read",
        "path",
        "builtin",
        "target",
        "estimator",
        "scheme",
        "folds",
        "assert",
        "min",
        "max",
        "log",
        "step",
        "strategy",
        "accuracy",
        "function",
        "marks",
        "features",
        "test_size",
        "a",
    ]
)
SCALARS = st.one_of(
    st.booleans(), st.integers(-2, 5), st.floats(-2, 2), st.sampled_from(["", "iris", "kfold", ">= 0.5", "grid", "a.B"])
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4))


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(as_toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


@given(st.dictionaries(KEYS, VALUES, max_size=5))
def test_any_document_gives_a_spec_or_located_problems(tmp_path_factory, document):
    path = tmp_path_factory.mktemp("any") / "g.modelval.toml"
    path.write_text("\n".join(f"{key} = {as_toml(value)}" for key, value in document.items()))
    try:
        checks, problems = read_specs(path)[0].checks, []
    except MalformedGate as error:
        checks, problems = [], error.problems
    assert checks or problems
    assert all(problem.location.line <= max(1, len(document)) for problem in problems)


def test_the_schema_agrees_with_validation():
    schema = json_schema()
    jsonschema.Draft7Validator.check_schema(schema)
    good = "\n".join(
        [IRIS, TREE, "search.space.max_depth = { min = 1, max = 3 }", ACCURACY, 'it = { assert = "f1 > 0" }']
    )
    jsonschema.validate(tomli.loads(good), schema)
    for mistake in ("[validation]\nflods = 3", "[validation]\nfolds = 0", '[validation]\nscheme = "kfolds"'):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomli.loads(f"{good}\n{mistake}"), schema)
    tables = [schema, *schema["definitions"].values()]
    assert all(entry["description"] for table in tables for entry in table["properties"].values())
