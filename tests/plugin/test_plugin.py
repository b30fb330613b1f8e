"""The plugin under real pytest."""

import sys
from xml.etree import ElementTree

import pytest
from samples import ACCURACY, CANCER, DATA, GIVEN, IRIS, LOGISTIC, STUMP, TREE, answered, validation

COUNTED = """
from sklearn.tree import DecisionTreeClassifier

class Counted(DecisionTreeClassifier):
    def fit(self, x, y):
        with open("fits.log", "a") as log:
            log.write(".")
        return super().fit(x, y)
"""


@pytest.fixture
def answers(project):
    project.write("data.csv", answered(100, wrong=20))


def fits(project):
    return len((project.path / "fits.log").read_text())


def test_each_threshold_is_an_item_and_all_share_one_set_of_fits(project):
    project.write("own.py", COUNTED)
    project.gate(IRIS, '[model]\nestimator = "own:Counted"', ACCURACY, 'f1_macro = 0.999\nmse = 1\n"recall[*]" = 0.5')
    result = project.pytest("-W", "error", "--strict-markers", "--junitxml=junit.xml")
    assert result.outcomes == {
        "g::accuracy": "passed",
        "g::f1_macro": "failed",
        "g::mse": "error",
        "g::recall[*]": "passed",
    }
    assert (result.ret, fits(project)) == (1, 10)
    first = next(ElementTree.parse("junit.xml").iter("testcase"))
    properties = {entry.get("name"): entry.get("value") for entry in first.iter("property")}
    assert (float(properties["value"]), properties["bound"]) == (result.entries["g::accuracy"]["value"], "0.5")


def test_a_whole_failure_and_the_end_of_run_table(project):
    project.gate(
        CANCER, STUMP, validation(folds=5), '[thresholds]\naccuracy = ">= 0.95 ± std"\nslack = "recall >= 0.95 ± std"'
    )
    lines = project.pytest("-q").stdout.str()
    assert lines[lines.index("accuracy 0.") : lines.index("json report")] == FAILURE


FAILURE = """\
accuracy 0.896 ± 0.020 is below 0.930 (0.95 - std) by 0.034

  g.modelval.toml:9   accuracy = ">= 0.95 ± std"
  DecisionTreeClassifier, stratified 5-fold, seed 0, 569 rows × 30 features

  fold  accuracy  0.868                                  ┆0.930
     1     0.868  ●                                      ┆
     2     0.921                                   ●     ┆
     3     0.904                        ●                ┆
     4     0.886             ●                           ┆
     5     0.903                        ●                ┆

  truth \\ predicted    0    1  recall
  0                  169   43   0.797
  1                   16  341   0.955

  weakest slice   `worst fractal dimension` >= 0.09208: 0.811 on 143 rows
  surest misses   breast_cancer rows 466, 158, 210, 485, 134
  rerun           pytest g.modelval.toml::accuracy
================================= model gates ==================================
g.modelval.toml
  DecisionTreeClassifier, stratified 5-fold, seed 0, 569 rows × 30 features
                            value     bound  margin
  failed  accuracy  0.896 ± 0.020  >= 0.930  -0.034
  passed  slack     0.955 ± 0.032  >= 0.925  +0.030
"""


def test_reports_fit_80_columns_of_ascii(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    project.gate(
        '[dataset]\nbuiltin = "digits"',
        STUMP,
        validation(scheme="bootstrap", rounds=40),
        "[thresholds]",
        f'{"long_" * 8} = "accuracy >= 0.9 ± std"\n"recall[*]" = 0.9',
    )
    text = project.pytest("-q").stdout.str()
    ours = [line for line in text.splitlines() if not line.startswith(("json report", "FAILED"))]
    assert text.isascii()
    assert "\\u" not in text
    assert "+/-" in text
    assert max(map(len, ours)) <= 80


def test_selection_marks_xfail_and_skip(project, answers):
    project.write("pytest.ini", "[pytest]\nmarkers = slow\n  nightly")
    project.gate(
        'marks = ["nightly"]', DATA, GIVEN,
        """
        [thresholds]
        plain = "accuracy >= 0.5"
        known = { assert = "accuracy >= 0.9", xfail = "being retrained", marks = ["slow"] }
        broken = { assert = "auc >= 0.9", xfail = "an error is never excused" }
        also_broken = { assert = "auc >= 0.9", marks = ["xfail"] }
        later = { assert = "accuracy >= 0.9", skip = "no data yet" }
        """,
    )  # fmt: skip
    result = project.pytest("--strict-markers", "-m", "modelval and nightly")
    assert list(result.outcomes.values()) == ["passed", "xfailed", "error", "error", "skipped"]
    result.assert_outcomes(passed=1, xfailed=1, failed=2, skipped=1)
    assert project.pytest("-m", "slow").outcomes == {"g::known": "xfailed"}
    assert project.pytest("-k", "plain").outcomes == {"g::plain": "passed"}
    assert project.pytest("g.modelval.toml::later").entries["g::later"]["message"] == "no data yet"


def test_an_unknown_mark_is_located(project, answers):
    project.gate('marks = ["slwo"]', DATA, GIVEN, ACCURACY)
    for option in ("--strict-markers", "-Werror"):
        result = project.pytest(option)
        assert result.ret == pytest.ExitCode.INTERRUPTED
        assert "error: unknown mark `slwo`\n --> g.modelval.toml:1:10" in result.text


def test_last_failed_keeps_names_with_brackets(project, answers):
    project.gate(DATA, GIVEN, ACCURACY, '"recall[1]" = 0.99\n"fbeta(0.5)" = 0.99')
    project.pytest()
    result = project.pytest("--lf", "-v")
    assert result.outcomes == {"g::recall[1]": "failed", "g::fbeta(0.5)": "failed"}
    assert "g.modelval.toml::fbeta(0.5) FAILED" in result.text


def test_the_rerun_command_works_from_another_folder_with_its_seed(project, monkeypatch):
    project.write("pytest.ini", "")
    project.gate(IRIS, TREE.replace("[model]", "[models.tree]"), '[thresholds]\n"recall[2]" = 0.999', name="gates/g")
    monkeypatch.chdir("gates")
    first = project.pytest("--modelval-seed", "5")
    assert "pytest 'g.modelval.toml::tree::recall[2]' --modelval-seed=5" in first.text
    again = project.pytest("g.modelval.toml::tree::recall[2]", "--modelval-seed=5", "--modelval-no-cache")
    assert again.entries["gates/g::tree::recall[2]"]["rounds"] == first.entries["gates/g::tree::recall[2]"]["rounds"]
    assert again.report["models"][0]["design"]["seed"] == 5


def test_a_malformed_file_is_a_collection_error_and_is_in_the_report(project):
    project.gate(IRIS, TREE, "[thresholds]\nacuracy = 0.9")
    result = project.pytest()
    assert (result.ret, result.outcomes) == (pytest.ExitCode.INTERRUPTED, {"g": "error"})
    assert "Traceback" not in result.text
    assert result.entries["g"]["line"] == 6


def test_pytests_own_process_stays_light(project):
    project.write(
        "conftest.py",
        "import sys\ndef pytest_unconfigure(): print('LOADED', sorted({'sklearn', 'pandas', 'msgspec'} & set(sys.modules)))",
    )
    assert "LOADED []" in project.pytester.runpytest_subprocess("-p", "modelval").stdout.str()
    project.gate(DATA, TREE, ACCURACY)
    collected = project.pytest("--collect-only")
    assert (collected.ret, "LOADED ['msgspec']" in collected.text) == (0, True)
    project.gate(IRIS, TREE, '[thresholds]\naccuracy = ">= 0.5 with 95% confidence"')
    assert "LOADED ['msgspec']" in project.pytest().text


def test_a_models_warnings_are_counted_shown_once_and_obey_filters(project):
    project.gate(CANCER, LOGISTIC, "params.max_iter = 2", "[thresholds]\naccuracy = 0.1\nauc = 0.01")
    for result in (project.pytest(), project.pytest()):  # the second is cached
        assert result.text.count("ConvergenceWarning: lbfgs failed") == 1
        assert "(raised 10 times by g.modelval.toml)" in result.text
    assert set(project.pytest("-W", "error").outcomes.values()) == {"error"}
    ignored = project.pytest("-W", "error", "-W", "ignore::sklearn.exceptions.ConvergenceWarning")
    assert (ignored.ret, "ConvergenceWarning" in ignored.text) == (0, False)
    assert project.pytest("-p", "xdist", "-n2").ret == 0


@pytest.mark.parametrize(
    "mode", [[], ["--modelval-jobs=0"], ["-p", "xdist", "-n2"]], ids=["lanes", "in process", "xdist"]
)
def test_session_fixtures_run_before_any_data_is_read(project, mode):
    fixture = """
        import os, pytest

        @pytest.fixture(scope="session", autouse=True)
        def {0}(tmp_path_factory):
            folder = tmp_path_factory.mktemp("made")
            (folder / "d.csv").write_text("y,p\\n0,0\\n1,1\\n")
            os.environ["{0}"] = str(folder)

        @pytest.fixture(scope="module", autouse=True)
        def only_for_python_tests():
            raise RuntimeError
    """
    for folder in ("first", "second"):
        project.write(f"{folder}/conftest.py", fixture.format(folder))
        project.gate(f'[dataset]\npath = "${{{folder}}}/d.csv"\ntarget = "y"', GIVEN, ACCURACY, name=f"{folder}/g")
    assert project.pytest("-W", "error", *mode).outcomes == {
        "first/g::accuracy": "passed",
        "second/g::accuracy": "passed",
    }


def test_a_parametrised_session_fixture_runs_with_its_first_parameter(project):
    project.write(
        "conftest.py",
        """
        import os, pytest

        @pytest.fixture(scope="session", params=[pytest.param("a", id="first"), "b"])
        def folder(request): return request.param

        @pytest.fixture(scope="session", autouse=True, params=[1, 2])
        def place(folder): os.environ["FOLDER"] = folder
        """,
    )
    project.write("a/data.csv", answered(100, wrong=20))
    project.write("test_other.py", "def test_it(): pass")
    project.gate(DATA.replace("data.csv", "${FOLDER}/data.csv"), GIVEN, ACCURACY, name="z")
    result = project.pytest()
    result.assert_outcomes(passed=5)
    assert result.entries["z::accuracy"]["notes"] == ["judged with the first parameter of place, folder"]


@pytest.mark.parametrize("mode", [(), ("-p", "xdist", "-n1")], ids=["plain", "xdist"])
def test_a_rerun_fits_again(project, mode):
    once_useless = "\n    def predict(self, x):\n        return super().predict(x) * (len(open('fits.log').read()) > 1)"
    project.write("own.py", COUNTED + once_useless)
    tables = IRIS, '[model]\nestimator = "own:Counted"', validation(scheme="holdout")
    project.gate(*tables, ACCURACY, "kappa = 0.5", "[cache]\ndepends_on = []")
    result = project.pytest("-p", "rerunfailures", "--reruns=2", *mode)
    assert (result.outcomes, fits(project)) == ({"g::accuracy": "passed", "g::kappa": "passed"}, 2)
    assert len(result.report["models"]) == 1


def test_a_failed_fixture_is_an_error_in_the_report(project, answers):
    project.write(
        "conftest.py",
        "import pytest\n@pytest.fixture(scope='session', autouse=True)\ndef download(): raise OSError('offline')",
    )
    project.gate(DATA, GIVEN, ACCURACY)
    entry = project.pytest().entries["g::accuracy"]
    assert (entry["outcome"], entry["message"].splitlines()[0]) == ("error", "OSError: offline")


@pytest.mark.parametrize("jobs", [0, 1, 3])
def test_two_folders_may_each_have_a_model_py(project, jobs):
    for folder, label in (("a", 0), ("b", 1), ("c", 0)):
        project.write(f"{folder}/helper.py", f"LABEL = {label}")
        project.write(
            f"{folder}/model.py",
            "from sklearn.dummy import DummyClassifier\ndef build():\n    import helper\n    return DummyClassifier(strategy='constant', constant=helper.LABEL)",
        )
        project.gate(CANCER, '[model]\nestimator = "model:build"\n[thresholds]\nrecall = 0.5', name=f"{folder}/g")
    assert [entry["value"] for entry in project.pytest(f"--modelval-jobs={jobs}").entries.values()] == [0, 1, 0]


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_the_two_hooks(project, answers, mode):
    project.write(
        "conftest.py",
        """
        def misses(y_true, y_pred):
            return (y_true != y_pred).sum()

        def pytest_modelval_metrics():
            return {"misses": {"function": misses, "better": "lower", "needs": "labels"}}

        def pytest_modelval_verdict(verdict):
            with open("seen.log", "a") as log:
                print(verdict.id, verdict.outcome, verdict.value, verdict.evidence.design.rows, file=log)
        """,
    )
    project.gate(
        DATA.replace("data", "../data", 2).replace("[../", "["),
        GIVEN,
        "[thresholds]\nmisses = 5\naccuracy = 0.5",
        name="sub/g",
    )
    project.pytest(f"--import-mode={mode}")
    assert (
        project.path / "seen.log"
    ).read_text() == "sub/g.modelval.toml::misses failed 20.0 100\nsub/g.modelval.toml::accuracy passed 0.8 100\n"


def test_under_xdist_each_file_is_fitted_once_and_reports_are_whole(project):
    project.write("own.py", COUNTED)
    thresholds = "[thresholds]\n" + "\n".join(f't{index} = "accuracy >= 0.9{index}"' for index in range(10))
    for name in "ab":
        project.gate(IRIS, '[model]\nestimator = "own:Counted"', thresholds, name=name)
    alone = project.pytest()
    shared = project.pytest("-p", "xdist", "-n2")
    assert fits(project) == 2 * 20
    assert shared.report == alone.report
    assert "model gates" in shared.text


def test_options_have_ini_twins_and_are_checked(project, answers):
    project.gate(DATA, GIVEN, ACCURACY)
    project.write("pytest.ini", "[pytest]\nmodelval_seed = 4\nmodelval_markdown = out/report.md\nmodelval_jobs = 0")
    assert project.pytest().report["models"][0]["design"]["seed"] == 4
    assert (project.path / "out/report.md").exists()
    result = project.pytest("--modelval-jobs=-1")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "--modelval-jobs takes a whole number" in result.text


def test_a_long_run_prints_plain_progress_lines(project):
    project.write(
        "conftest.py",
        "from pytest_modelval.report import progress\nprogress.QUIET_SECONDS[False] = progress.EVERY_SECONDS[False] = 0",
    )
    project.gate(IRIS, TREE, ACCURACY)
    text = project.pytest().text
    assert "\ng.modelval.toml: fit 10 of 10, " in text
    assert "\x1b" not in text


def test_pdb_stops_in_the_users_frame(project):
    project.write(
        "own.py",
        "class Bad:\n    def fit(self, x, y):\n        clue = 6 * 7\n        raise ValueError\n    def predict(self, x): pass",
    )
    project.gate(IRIS, '[model]\nestimator = "own:Bad"', ACCURACY)
    result = project.pytester.run(
        sys.executable, "-m", "pytest", "-p", "modelval", "--pdb", "--modelval-jobs=0", stdin=b"p clue\nq\n"
    )
    assert "(Pdb) 42" in result.stdout.str()


def test_run_works_from_an_unguarded_script_and_is_false_on_a_miss(project):
    project.gate(IRIS, TREE, ACCURACY, "f1_macro = 0.999")
    script = project.write(
        "script.py",
        "import pytest_modelval\nresults = pytest_modelval.run('g.modelval.toml')\nprint(bool(results), [bool(one) for one in results])",
    )
    assert project.pytester.runpython(script).outlines == ["False [True, False]"]


def test_pytest_rewrites_none_of_the_packages_modules_once_the_plugin_is_loaded(project):
    project.write(
        "conftest.py",
        """
        import pytest
        pytest.register_assert_rewrite("pytest_modelval.report.text", "helper")
        import helper
        from pytest_modelval.report import text
        """,
    )
    project.write("helper.py", "assert 1")
    project.write(
        "test_it.py",
        """
        from conftest import helper, text

        def test_it():
            assert ["@pytest_ar" in vars(module) for module in (helper, text)] == [True, False]
        """,
    )
    project.pytest().assert_outcomes(passed=1)
