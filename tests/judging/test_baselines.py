import json
from pathlib import Path

import pytest
from samples import DATA, GIVEN, LOGISTIC, answered, labelled

BASELINE = Path("g.modelval.baseline.json")
THRESHOLDS = """
    [thresholds]
    noise = "accuracy >= baseline ± noise"
    margin = "f1 >= baseline - 0.05"
    floor = "accuracy >= 0.6"
"""


@pytest.fixture
def recorded(project):
    project.write("data.csv", answered(1000, wrong=100))
    project.gate(DATA, GIVEN, THRESHOLDS)
    return project.pytest("--modelval-update")


def outcomes(results):
    return [verdict.outcome for verdict in results]


def test_a_missing_baseline_says_how_to_record_one(project):
    project.write("data.csv", answered(100, wrong=10))
    assert project.error(DATA, GIVEN, '[thresholds]\naccuracy = ">= baseline"') == (
        "no baseline is recorded for accuracy\n"
        "Compare with a branch by --modelval-against=main, or record one with `pytest --modelval-update` and commit it."
    )


def test_recording_skips_then_passes_then_catches_a_drop(project, recorded):
    assert recorded.outcomes == {"g::noise": "skipped", "g::margin": "skipped", "g::floor": "passed"}
    assert recorded.entries["g::noise"]["message"] == "recorded"
    assert "recorded accuracy: none → 0.900" in recorded.text
    assert outcomes(project.run(DATA, GIVEN, THRESHOLDS)) == ["passed"] * 3
    project.write("data.csv", answered(1000, wrong=130))
    assert outcomes(project.run(DATA, GIVEN, THRESHOLDS)) == ["failed", "passed", "passed"]
    assert "recorded accuracy: 0.900 → 0.870  (worse)" in project.pytest("--modelval-update").text


def test_the_file_is_byte_stable_also_under_xdist(project, recorded):
    first = BASELINE.read_bytes()
    BASELINE.unlink()
    result = project.pytest("--modelval-update", "--modelval-no-cache", "-p", "xdist", "-n2")
    assert (BASELINE.read_bytes(), result.outcomes) == (first, recorded.outcomes)
    assert len(first) < 2500


def test_updating_some_thresholds_keeps_the_others_and_drops_the_removed(project, recorded):
    def values():
        return {
            name: entry["scores"][0]["value"]
            for name, entry in json.loads(BASELINE.read_text())["models"]["model"].items()
        }

    project.write("data.csv", answered(1000, wrong=50))
    project.pytest("--modelval-update", "-k", "noise")
    assert values() == {"accuracy": 0.95, "f1": 0.9}
    project.gate(DATA, GIVEN, '[thresholds]\nrenamed = "f1 >= baseline"')
    project.pytest("--modelval-update")
    assert values() == {"f1": 0.95}


@pytest.mark.parametrize("selection", [[], ["-k", "noise"]])
def test_a_file_that_misses_another_threshold_is_not_recorded(project, recorded, selection):
    before = BASELINE.read_bytes()
    project.write("data.csv", answered(1000, wrong=500))
    result = project.pytest("--modelval-update", *selection)
    assert (result.ret, BASELINE.read_bytes()) == (1, before)
    assert result.entries["g::noise"]["message"].startswith(
        "the baseline was not recorded, because `floor` did not pass"
    )


def test_with_changed_targets_a_margin_compares_and_noise_refuses(project, recorded):
    project.write("data.csv", answered(1100, wrong=100))
    noise, margin, _ = project.run(DATA, GIVEN, THRESHOLDS)
    assert noise.headline == "the data or the splits changed since the baseline, so `noise` cannot be paired"
    assert (margin.outcome, margin.changes) == ("passed", ["the data changed: 1,000 → 1,100 rows"])
    unpaired = project.one(DATA, GIVEN, '[thresholds]\naccuracy = ">= baseline - 0.05 with 95% confidence"')
    assert (unpaired.outcome, "unpaired exact" in unpaired.message) == ("passed", True)
    assert "is for the class `1`, not `0`" in project.run(DATA, "positive = 0", GIVEN, THRESHOLDS)["margin"].reason


def test_other_features_still_pair_and_a_failure_says_what_changed(project):
    thresholds = '[thresholds]\nlog_loss = "<= baseline ± noise"'
    project.write("data.csv", labelled(400))
    project.gate(DATA, LOGISTIC, thresholds)
    project.pytest("--modelval-update")
    BASELINE.write_text(BASELINE.read_text().replace('"numpy": "', '"numpy": "0.'))
    verdict = project.one(DATA, 'ignore = ["x0"]', LOGISTIC, "params.C = 0.5", thresholds)
    assert verdict.outcome == "failed"
    assert verdict.changes[:2] == ["the data changed: 3 → 2 features", "C: default → 0.5"]
    assert verdict.changes[2].startswith("numpy: 0.")


def test_slices_are_recorded_each_and_a_new_one_is_not_passed(project):
    thresholds = '[thresholds]\naccuracy = ">= baseline ± noise by side"'
    project.write("data.csv", answered(400, wrong=40, side=["left", "left", "right", "right"] * 100))
    project.gate(DATA, GIVEN, thresholds)
    project.pytest("--modelval-update")
    assert project.one(DATA, GIVEN, thresholds).outcome == "passed"
    project.write("data.csv", answered(400, wrong=40, side=["left", "left", "middle", "middle"] * 100))
    assert project.error(DATA, GIVEN, thresholds).startswith(
        "accuracy where side == 'middle' has no counterpart in baseline"
    )


@pytest.mark.parametrize(
    ("damage", "complaint", "is_mended"),
    [
        (lambda text: text[:200], "is damaged", True),
        (lambda text: text.replace('"value": 0.9', '"value": null'), "is damaged", True),
        (lambda text: f"<<<<<<< ours\n{text}=======\n{text}>>>>>>> theirs\n", "has a merge conflict", True),
        (lambda text: text.replace('"format": 1', '"format": 2'), "has the newer format 2", False),
    ],
)
def test_an_unreadable_baseline_is_an_error_that_says_what_to_do(project, recorded, damage, complaint, is_mended):
    whole = BASELINE.read_text()
    BASELINE.write_text(damaged := damage(whole))
    results = project.run(DATA, GIVEN, THRESHOLDS)
    assert outcomes(results) == ["error", "error", "passed"]
    assert results[0].reason.startswith(f"{BASELINE} {complaint}")
    project.pytest("--modelval-update")
    assert BASELINE.read_text() == (whole if is_mended else damaged)


def test_a_baseline_folder_mirrors_the_gates_folders(project):
    for folder, wrong in (("a", 10), ("b", 30)):
        project.write(f"{folder}/data.csv", answered(100, wrong))
        project.gate(DATA, GIVEN, '[thresholds]\naccuracy = ">= baseline"', name=f"{folder}/g")
    project.pytest("--modelval-update", "--modelval-baseline-dir=kept")
    assert sorted(map(str, Path().rglob("*.baseline.json"))) == [f"kept/a/{BASELINE}", f"kept/b/{BASELINE}"]
    assert [entry["bound"] for entry in project.pytest("--modelval-baseline-dir=kept").entries.values()] == [0.9, 0.7]


@pytest.mark.parametrize("has_ini", [False, True])
def test_a_baseline_folder_does_not_depend_on_pytests_root(project, monkeypatch, has_ini):
    if has_ini:
        project.write("pytest.ini", "[pytest]")
    for folder, wrong in (("a", 10), ("b", 30)):
        project.write(f"{folder}/data.csv", answered(100, wrong))
        project.write(f"{folder}/pytest.ini", "[pytest]")
        project.gate(DATA, GIVEN, '[thresholds]\naccuracy = ">= baseline"', name=f"{folder}/g")
        project.pytest(folder, "--modelval-update", "--modelval-baseline-dir=kept")
    assert [entry["bound"] for entry in project.pytest("--modelval-baseline-dir=kept").entries.values()] == [0.9, 0.7]
    monkeypatch.chdir("a")
    assert project.pytest("--modelval-baseline-dir=../kept").entries["g::accuracy"]["bound"] == 0.9


def test_a_baseline_of_format_1_still_opens_and_pairs(project):
    project.write(BASELINE, Path(__file__).with_name("baseline_format_1.json").read_bytes())
    project.write("data.csv", answered(1000, wrong=130))
    noise, margin, _ = project.run(DATA, GIVEN, THRESHOLDS)
    assert (noise.outcome, noise.deciding.reference, margin.bound) == ("failed", 0.9, pytest.approx(0.85))


def test_one_that_was_recorded_with_a_seed_still_pairs_block_by_block(project):
    project.write(BASELINE, Path(__file__).with_name("baseline_format_1_seed_3.json").read_bytes())
    project.write("data.csv", answered(200, wrong=20))
    verdict = project.one(DATA, GIVEN, "[validation]\nseed = 3", '[thresholds]\nf1 = ">= baseline ± noise"')
    assert verdict.outcome == "passed"
    assert "paired exact" in verdict.message  # no block differs
