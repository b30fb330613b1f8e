"""How far the difference of two scores could be from the truth."""

import math

from pytest_modelval.judging.intervals import Estimate, exact_limits, spread_of_blocks
from pytest_modelval.judging.margins import Margins, Narrowing, StandardError, unpaired
from pytest_modelval.records.summary import Contrast, Spread
from pytest_modelval.spec.catalogue import Metric

_MANY_ROUNDS = 30  # their own spread is then well known, and shows how unstable the fits are


def difference_margins(
    own: Estimate, reference: Estimate, paired: bool, metric: Metric, level: float, contrast: Contrast | None = None
) -> Margins | None:
    """Of `own` minus `reference`. There is a `contrast` where both models' rows were at hand."""
    ours = own.score.rounds or own.score.blocks
    theirs = reference.score.rounds or reference.score.blocks
    if not (contrast or (paired and ours and len(ours) == len(theirs))):
        return unpaired(own.margins(metric, level), reference.margins(metric, level))
    spread = contrast.spread if contrast else None
    if spread:
        error = own.error_of_rows(spread, is_difference=True)
        by_rounds = own.error_of_rounds(_differences(ours, theirs)) if len(own.score.rounds) >= _MANY_ROUNDS else None
        if error and by_rounds and by_rounds.size < error.size:
            error = by_rounds
    elif own.score.rounds:
        error = own.error_of_rounds(_differences(ours, theirs))
    else:
        spread = spread_of_blocks(_differences(ours, theirs), own.value)
        error = own.error_of_rows(spread)
    margins = error and _named_paired(error).margins(level, tail=metric.worse * contrast.tail if contrast else 0.0)
    if margins and (own.trials or metric.needs == "labels"):
        margins = margins.widened(_by_wins_and_losses(own, own.value - reference.value, spread, level))
    if margins and not own.trials:
        return margins
    for_unseen_rows = _for_unseen_rows(own, reference, metric, level)
    return for_unseen_rows.widened(margins) if for_unseen_rows else None


def _differences(ours: list[float], theirs: list[float]) -> list[float]:
    return [one - other for one, other in zip(ours, theirs, strict=True)]


def _named_paired(error: StandardError) -> StandardError:
    return error._replace(method=f"paired {error.method}")


def _by_wins_and_losses(own: Estimate, difference: float, spread: Spread | None, level: float) -> Margins | None:
    """McNemar's exact test, on the rows where one model is right and the other wrong. Their number is in the spread."""
    error = spread.standard_error if spread else 0.0
    if trials := own.score.trials:
        one_row = 1 / trials
        rows = max(abs(difference) * trials, trials * ((trials - 1) * error**2 + difference**2))
    elif spread and error:
        rows = max(spread.moved_by, (difference / error) ** 2, 1.0)
        one_row = error / math.sqrt(rows)
    else:
        return None
    if rows < 1:
        return None
    at_stake = rows * one_row
    wins = min(max((1 + difference / at_stake) / 2, 0.0), 1.0)
    low, high = exact_limits(wins, rows, level)
    return Margins(2 * (wins - low) * at_stake, 2 * (high - wins) * at_stake, "paired exact (McNemar)", error)


def _for_unseen_rows(own: Estimate, reference: Estimate, metric: Metric, level: float) -> Margins | None:
    """Two models that agree on n rows may still differ on this share of others."""
    unseen = 1 - (1 - level) ** (1 / (own.trials or own.score.rows))
    span = metric.high - metric.low
    margin = unseen * (span if math.isfinite(span) else abs(reference.value))
    return Margins(margin, margin, "paired exact", margin / 3, Narrowing.IN_PROPORTION) if margin else None
