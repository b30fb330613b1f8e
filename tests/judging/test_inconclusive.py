"""A doubled error that is within `noise` only because the rows are few is not a pass."""

import numpy as np
import pandas as pd
import pytest
from samples import DATA, TREE, asserting, labelled
from scipy import stats

import pytest_modelval

RIVALS = '[models.new]\npredicted = "new"\n[models.old]\npredicted = "old"\ngated = false'
NO_WORSE = "accuracy >= old ± noise"


def write_predictions(project, row_count, old_errors, new_errors, **columns):
    """Each model is wrong on the first rows, so their errors overlap as far as they can."""
    index = np.arange(row_count)
    y = index % 2
    project.write(
        "data.csv", pd.DataFrame({"y": y, "old": y ^ (index < old_errors), "new": y ^ (index < new_errors), **columns})
    )


@pytest.mark.parametrize(
    ("old_errors", "new_errors", "outcome"),
    [
        (3, 6, "passed"),
        (3, 7, "error"),
        (3, 9, "error"),
        (3, 10, "failed"),
        (5, 10, "error"),
        (6, 11, "passed"),
        (0, 4, "error"),
    ],
)
def test_outcome_follows_mcnemar_and_the_doubling(project, old_errors, new_errors, outcome):
    p_value = stats.binomtest(0, new_errors - old_errors, alternative="less").pvalue
    is_doubled = new_errors >= 2 * old_errors
    assert outcome == ("failed" if p_value <= 0.01 else "error" if p_value <= 0.1 and is_doubled else "passed")
    write_predictions(project, 50, old_errors, new_errors)
    assert project.one(DATA, RIVALS, asserting(NO_WORSE)).outcome == outcome
    assert project.one(DATA, RIVALS, asserting("error_rate <= old ± noise")).outcome == outcome


def test_the_message_gives_the_rows_that_would_decide(project):
    write_predictions(project, 50, 3, 9)
    reason = project.error(DATA, RIVALS, asserting(NO_WORSE))
    assert reason.startswith("accuracy fell by 0.120, 0.940 → 0.820: inconclusive")
    assert "About 58 rows like these 50 would decide it" in reason
    write_predictions(project, 58, 3, 10)
    assert project.one(DATA, RIVALS, asserting(NO_WORSE)).outcome == "failed"


@pytest.mark.parametrize("bound", ["old - 0.15", "old - 0.1 ± noise", "0.85 ± noise"])
def test_a_drop_that_the_bound_itself_allows_is_conclusive(project, bound):
    write_predictions(project, 50, 3, 9)
    assert project.one(DATA, RIVALS, asserting(f"accuracy >= {bound}")).outcome == "passed"


def test_a_comparison_with_the_training_rows_is_never_inconclusive(project):
    project.write("data.csv", labelled(60).assign(x0=lambda rows: rows["x0"] + 2 * (rows["y"] == "yes")))
    verdict = project.one(DATA, TREE, asserting("accuracy >= train ± noise"))
    assert (verdict.outcome, verdict.deciding.reference, verdict.value < 0.95) == ("passed", 1, True)


@pytest.mark.parametrize(("key", "outcome"), [("warn = true", "warned"), ('xfail = "known"', "xfailed")])
def test_what_excuses_a_miss_excuses_it_too(project, key, outcome):
    write_predictions(project, 50, 3, 9)
    project.gate(DATA, RIVALS, f'[thresholds]\nit = {{ assert = "{NO_WORSE}", {key} }}')
    result = project.pytest()
    assert (result.ret, list(result.outcomes.values())) == (0, [outcome])
    assert [verdict.outcome for verdict in pytest_modelval.run("g.modelval.toml", jobs=0)] == [outcome]


@pytest.mark.parametrize(("new_errors", "outcome"), [(4, "passed"), (6, "error"), (18, "failed")])
def test_slices_are_bonferroni_corrected_and_a_miss_decides(project, new_errors, outcome):
    write_predictions(project, 100, 0, new_errors, side=[0] * 6 + [1] * 50 + [0] * 44)
    assert project.one(DATA, RIVALS, asserting(f"{NO_WORSE} by side")).outcome == outcome
