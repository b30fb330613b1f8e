"""Judges a threshold that compares with the model of a git revision."""

from msgspec.structs import replace

from pytest_modelval.judging.acceptance import apply_accept
from pytest_modelval.judging.baseline import Baselines
from pytest_modelval.judging.judge import Judge, blank_verdict
from pytest_modelval.records.summary import RevisionComparison, Summary
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.spec.assertion import BASELINE
from pytest_modelval.spec.gate import Check, Spec

_WITHOUT_ADDED_ROWS = "against the model that was fitted without the added rows"


def judge_against_revision(
    spec: Spec, check: Check, summary: Summary, file: str, baselines: Baselines, references: list[str]
) -> Verdict:
    """Return the verdict of `check`. `references` are those of its references that are git revisions."""
    if len(references) > 1:
        problem = f"this threshold names two git revisions, {' and '.join(references)}\nCompare with one at a time."
        return blank_verdict(spec, check, file).as_error(problem)
    if check.measured_as != check.model:
        problem = f"a check of the data cannot be compared with {baselines.revision}"
        advice = "Bound it by a number, or compare a test file with the training rows."
        return blank_verdict(spec, check, file).as_error(f"{problem}\n{advice}")
    comparison = summary.comparisons[check.model, references[0]]
    is_on_baseline = references[0] == BASELINE

    def measure() -> Verdict:
        """Return the verdict of the working tree's model alone."""
        return Judge(spec, check, summary, file).measured()

    def finish(verdict: Verdict) -> Verdict:
        verdict = _add_context(verdict, comparison, summary, check)
        if not (is_on_baseline and verdict.is_red):
            return verdict
        verdict = replace(verdict, notes=[*verdict.notes, *baselines.describe_divergence()])
        return apply_accept(verdict, check.threshold, baselines, measure)

    if comparison.absence and is_on_baseline:
        measured = replace(measure(), revision=comparison.revision)  # a model that cannot be scored is still an error
        return measured if measured.is_red else measured.uncompared().as_skipped(comparison.absence)
    if comparison.scores is None:
        own_error = summary.models[check.measured_as].error
        return finish(
            blank_verdict(spec, check, file).as_error(own_error or comparison.error or comparison.absence or "")
        )
    verdict = finish(Judge(spec, check, comparison.scores, file).verdict(baselines, comparison.revision))
    if verdict.is_red or comparison.scores_without_added_rows is None:
        return verdict
    second = Judge(spec, check, comparison.scores_without_added_rows, file).verdict(baselines, comparison.revision)
    if second.is_excusable or any(part.outcome == "failed" for part in second.parts):
        headline, *details = second.reason.split("\n")
        second = finish(replace(second, reason="\n".join([f"{headline}, {_WITHOUT_ADDED_ROWS}", *details])))
        return second if second.is_red or verdict.outcome == "passed" else verdict
    if second.is_red and not second.parts:
        return finish(second)
    if second.is_red:  # the shared rows are too few for some part
        return replace(verdict, notes=[*verdict.notes, f"not compared {_WITHOUT_ADDED_ROWS}: {second.headline}"])
    return verdict


def _add_context(verdict: Verdict, comparison: RevisionComparison, summary: Summary, check: Check) -> Verdict:
    """Return `verdict` with the evidence of the working tree's own run, and with what differs in the revision."""
    model = summary.models[check.measured_as]
    return replace(
        verdict,
        revision=comparison.revision,
        cached=model.cached,
        evidence=model.evidence,
        evidence_under=model.under.get(check.threshold.assertion.under or ""),
        changes=comparison.changes,
        notes=[*verdict.notes, *comparison.notes],
        row_changes=comparison.rows,
    )
