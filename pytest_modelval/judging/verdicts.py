"""Judges a file's thresholds together, and records its baseline when asked to."""

from msgspec.structs import replace

from pytest_modelval.judging.baseline import (
    Baselines,
    DamagedBaseline,
    read_baseline,
    record_scores,
    remove_unused_entries,
    write_baseline,
)
from pytest_modelval.judging.baseline_format import StoredBaseline, format_entry_key
from pytest_modelval.judging.judge import Judge
from pytest_modelval.judging.needs import find_revision_references
from pytest_modelval.judging.references import reading_of
from pytest_modelval.judging.revision_verdicts import judge_against_revision
from pytest_modelval.judging.subjects import recorded_values
from pytest_modelval.records.job import Request
from pytest_modelval.records.numbers import TOLERANCE
from pytest_modelval.records.summary import Summary
from pytest_modelval.records.verdict import BaselineChange, Verdict
from pytest_modelval.spec.assertion import BASELINE
from pytest_modelval.spec.gate import Check, Spec
from pytest_modelval.spec.problems import GateError


def on_baseline(check: Check) -> bool:
    """Tell whether a check compares with the baseline."""
    return check.threshold.assertion.reference == BASELINE


def judge_all(spec: Spec, checks: list[Check], summary: Summary, file: str, baselines: Baselines) -> dict[str, Verdict]:
    """Return the verdict of each check, by name."""
    verdicts = {}
    for check in checks:
        references = find_revision_references(spec, check, has_base_revision=baselines.revision is not None)
        if references and not summary.error:
            verdicts[check.name] = judge_against_revision(spec, check, summary, file, baselines, references)
        else:
            verdicts[check.name] = Judge(spec, check, summary, file).verdict(baselines)
    return verdicts


def guards_of_recording(spec: Spec, checks: list[Check]) -> list[Check]:
    """The selected checks and, if any would be recorded, every other threshold: deselecting one must not lift it."""
    if not any(map(on_baseline, checks)):
        return checks
    selected = {check.name for check in checks}
    others = [
        check
        for check in spec.checks
        if not (check.name in selected or on_baseline(check) or check.threshold.skip is not None)
    ]
    return checks + others


def judge_and_record(
    spec: Spec, checks: list[Check], summary: Summary, file: str, baselines: Baselines
) -> dict[str, Verdict]:
    """Judge the checks that need no baseline and, if they all hold, record one for the others."""
    recorded = [check for check in checks if on_baseline(check)]
    verdicts = judge_all(spec, [check for check in checks if not on_baseline(check)], summary, file, baselines)
    verdicts |= {check.name: Judge(spec, check, summary, file).measured() for check in recorded}
    if not recorded:
        return verdicts
    try:
        for check in checks:
            verdict = under_marks(check, verdicts[check.name])
            if verdict.is_red:
                raise GateError(f"the baseline was not recorded, because `{check.name}` did not pass", verdict.headline)
        changes = _record(spec, recorded, summary, verdicts, baselines.path)
        after = {name: replace(verdicts[name].as_skipped("recorded"), recorded=own) for name, own in changes.items()}
        if baselines.revision:  # recording must not hide a drop against the revision
            judged = judge_all(spec, recorded, summary, file, baselines)
            return verdicts | {name: replace(judged[name], recorded=own) for name, own in changes.items()}
    except GateError as error:
        measured = [check.name for check in recorded if verdicts[check.name].outcome != "error"]
        after = {name: verdicts[name].as_error(str(error)) for name in measured}
    verdicts |= after
    return verdicts | {check.name: verdicts[check.name].uncompared() for check in recorded}


def under_marks(check: Check, verdict: Verdict) -> Verdict:
    """Return a verdict as its threshold's `warn` or `xfail` leaves it."""
    if check.threshold.warn:
        return verdict.as_warned()
    return verdict if check.threshold.xfail is None else verdict.as_expected_to_fail()


def _key(check: Check) -> tuple[str, str]:
    return check.model, format_entry_key(Request.of(check.threshold.assertion))


def _record(
    spec: Spec, checks: list[Check], summary: Summary, verdicts: dict[str, Verdict], path: str
) -> dict[str, list[BaselineChange]]:
    every_key = {_key(check) for check in spec.checks if on_baseline(check)}
    try:
        baseline = read_baseline(path) or StoredBaseline()
    except DamagedBaseline:
        if set(map(_key, checks)) != every_key:
            raise  # starting afresh would lose the entries that are not selected
        baseline = StoredBaseline()
    changes = {check.name: _changes(spec, check, baseline, verdicts[check.name]) for check in checks}
    for check in checks:
        reading, evidence = reading_of(summary, check.measured_as, Request.of(check.threshold.assertion))
        record_scores(baseline, *_key(check), reading.scores, evidence)
    remove_unused_entries(baseline, every_key)
    write_baseline(path, baseline)
    return changes


def _changes(spec: Spec, check: Check, baseline: StoredBaseline, verdict: Verdict) -> list[BaselineChange]:
    assertion = check.threshold.assertion
    (model, title) = _key(check)
    entry = baseline.models.get(model, {}).get(title)
    earlier = {}
    if entry:
        metric = spec.metrics[assertion.measure.metric]
        design = baseline.runs[entry.run].design.to_design()
        earlier = recorded_values(
            entry.to_scores(), design, assertion.statistic, metric, spec.min_slice_of(check.threshold)
        )
    changes = []
    for part in verdict.parts:
        if part.outcome == "passed" and part.value is not None:
            old = earlier.get(part.name)
            gain = 0.0 if old is None else (part.value - old) * (1 if assertion.at_least else -1)
            changes.append(
                BaselineChange(
                    f"{verdict.subject} {part.name}".strip(), old, part.value, gain < -TOLERANCE * abs(part.value)
                )
            )
    return changes
