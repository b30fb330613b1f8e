"""Applies a threshold's `accept` to its comparison with a git revision."""

import decimal
from collections.abc import Callable

from msgspec.structs import replace

from pytest_modelval.judging.baseline import Baselines
from pytest_modelval.records.numbers import TOLERANCE
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.spec.thresholds import Threshold

_ROUND_UP = decimal.Context(prec=2, rounding=decimal.ROUND_CEILING)


def apply_accept(
    verdict: Verdict, threshold: Threshold, baselines: Baselines, measure: Callable[[], Verdict]
) -> Verdict:
    """Return a red `verdict` as a warning if `threshold.accept` covers it, and otherwise with a note on how to.

    `measure` returns the verdict of the working tree's own model with no comparison.
    """
    own = verdict if verdict.is_excusable else measure()
    if own.is_red and not verdict.is_excusable:
        return verdict
    accept = threshold.accept
    allowed_drop = accept.drop if accept else None
    drop = _get_largest_drop(verdict, threshold)
    has_miss = any(part.outcome == "failed" for part in verdict.parts)
    if has_miss and not verdict.is_excusable:
        return verdict  # one part failed and another was not judged, which no single `accept` covers
    if allowed_drop is None:
        is_covered = not has_miss
    else:
        is_covered = verdict.is_excusable and drop <= allowed_drop * (1 + TOLERANCE)
    if accept and baselines.has_expired(accept):
        return _add_note(verdict, f"`accept` has expired, since it was merged into {verdict.revision}: replace it")
    if accept and is_covered:
        accepted = " ".join(accept.reason.split())
        reason = f"{verdict.headline}; accepted: {accepted}"
        return replace(verdict, outcome="warned", reason=reason, accepted=accepted, value=own.value, std=own.std)
    # Rounding first keeps 0.05000000000000004 from becoming 0.051.
    drop_key = f"drop = {_ROUND_UP.create_decimal(f'{max(drop, TOLERANCE):.12g}'):f}, " if has_miss else ""
    return _add_note(verdict, f'to accept this, give the threshold accept = {{ {drop_key}reason = "..." }}')


def _get_largest_drop(verdict: Verdict, threshold: Threshold) -> float:
    """Return the largest change for the worse among the parts that failed or are inconclusive."""
    better = 1 if threshold.assertion.at_least else -1
    drops = (
        better * (part.reference - part.value)
        for part in verdict.parts
        if part.outcome != "passed" and part.reference is not None and part.value is not None
    )
    return max(drops, default=0.0)


def _add_note(verdict: Verdict, note: str) -> Verdict:
    return replace(verdict, notes=[*verdict.notes, note])
