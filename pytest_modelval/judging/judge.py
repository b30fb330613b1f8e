"""Judges one threshold for one model: finds its scores and its reference's, and compares each part."""

from msgspec.structs import replace

from pytest_modelval.judging.baseline import UPDATE, Baselines
from pytest_modelval.judging.chance import unless_chance
from pytest_modelval.judging.compare import COUNTS_A_ROUND, Comparison
from pytest_modelval.judging.intervals import Estimate
from pytest_modelval.judging.references import Reference, ReferenceFinder, compared_with_itself, reading_of
from pytest_modelval.judging.subjects import Subject
from pytest_modelval.records.job import Request
from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.summary import Design, Reading, Score, Summary, part_name
from pytest_modelval.records.verdict import Fact, Outcome, Part, Verdict
from pytest_modelval.spec.assertion import BASELINE
from pytest_modelval.spec.gate import Check, Spec
from pytest_modelval.spec.problems import GateError, counted, listing
from pytest_modelval.spec.thresholds import cannot_fail


def blank_verdict(spec: Spec, check: Check, file: str) -> Verdict:
    """An error until it has been judged. `file` is the gate's name in reports."""
    assertion = check.threshold.assertion
    return Verdict(
        id=f"{file}::{check.name}",
        file=file,
        case=spec.case,
        name=check.threshold.name,
        model=check.model if spec.has_named_models else None,
        outcome="error",
        subject=assertion.subject(),
        statistic=assertion.statistic,
        measure=assertion.subject() if assertion.compares_slices else str(assertion.measure),
        operator=assertion.operator,
        is_range=assertion.upper_end is not None,
        reference_name=assertion.reference,
        confidence=assertion.confidence,
        rests_on_target=spec.metrics[assertion.measure.metric].needs_target,
        location=check.threshold.location,
    )


class Judge:
    """Gives the verdict of one check."""

    def __init__(self, spec: Spec, check: Check, summary: Summary, file: str) -> None:
        self._spec = spec
        self._check = check
        self._summary = summary
        self._assertion = check.threshold.assertion
        self._metric = spec.metrics[self._assertion.measure.metric]
        self._request = Request.of(self._assertion)
        self._verdict = blank_verdict(spec, check, file)  # replaced as more becomes known

    def verdict(self, baselines: Baselines, revision: str | None = None) -> Verdict:
        """Return the verdict. `revision` is the title of the git revision whose model is in the summary."""
        finder = ReferenceFinder(self._spec, self._check, self._summary, baselines, revision)
        self._learn(revision=revision)
        return replace(self._concluded(finder), changes=finder.changes)

    def measured(self) -> Verdict:
        """The subject's values with no comparison, for recording. It passes if every part has one."""
        return self._concluded(None)

    def _learn(self, **fields: object) -> None:
        self._verdict = replace(self._verdict, **fields)

    def _concluded(self, finder: ReferenceFinder | None) -> Verdict:
        models = self._summary.models
        if model := models.get(self._check.measured_as):
            # A check of data is shown among its model's thresholds.
            shown = owner if (owner := models.get(self._check.model)) and owner.evidence else model
            self._learn(cached=model.cached, evidence=shown.evidence)
            self._learn(evidence_under=model.under.get(self._assertion.under or ""))
        try:
            self._check_counterpart()
            reading, evidence = reading_of(self._summary, self._check.measured_as, self._request)
            reading = finder.restrict(reading) if finder else reading
            assert evidence.design
            has_two_classes = evidence.confusion and len(evidence.confusion.labels) == 2
            if has_two_classes and self._metric.high_with_two_classes:
                self._metric = replace(self._metric, high=self._metric.high_with_two_classes)
            self._learn(notes=list(reading.notes))
            if finder:
                newly_wrong = (self._verdict.evidence_under or evidence).newly_wrong
                self._learn(lost=reading.lost.get(finder.name, []), newly_wrong=newly_wrong.get(finder.name, ""))
            reference = finder.reference(evidence) if finder else None
            parts = self._parts(reading.scores, evidence.design, reference, compares=finder is not None)
            self._learn(parts=parts)
            return self._conclusion(reading)
        except GateError as error:
            return self._verdict.as_error(str(error))

    def _check_counterpart(self) -> None:
        other = self._assertion.measure.other
        if other == self._check.model:
            raise compared_with_itself(other)
        theirs = self._summary.models.get(other or "")
        if theirs and theirs.error and not self._summary.models[self._check.model].error:
            raise GateError(f"{other} has no predictions: {theirs.error}")

    def _parts(self, scores: list[Score], design: Design, reference: Reference | None, compares: bool) -> list[Part]:
        unjudged = []
        usable = []
        for score in scores:
            if (part := self._unjudged(score)) is None:
                usable.append(score)
            else:
                unjudged.append(part)
        groups = [[score] for score in usable]
        if self._assertion.compares_slices:
            labels = dict.fromkeys(score.label for score in usable)
            groups = [[score for score in usable if score.label == label] for label in labels]
        return [self._compared(group, design, reference, len(groups), compares) for group in groups] + unjudged

    def _title(self, score: Score, of_one_slice: bool = False) -> str:
        measure = (
            replace(self._assertion.measure, label=score.label, every_class=False)
            if score.label
            else self._assertion.measure
        )
        return self._assertion.perturbed(str(measure)) if of_one_slice else self._assertion.subject(measure)

    def _unjudged(self, score: Score) -> Part | None:
        threshold = self._check.threshold
        fewest = self._spec.min_slice_of(threshold)
        part = Part(name=part_name(score), outcome="error", rows=score.rows, unit=score.unit, value=score.value)
        if score.slice is not None and score.rows < fewest:
            reason = f"{score.slice} has {counted(score.rows, f'held-out {score.unit}')}, too few to judge"
            if self._spec.validation.small_slices == "ignore":
                return replace(part, outcome="ignored", reason=reason)
            if score.rows:
                place = "on this threshold" if threshold.min_slice else "in [validation] or on this threshold"
                reason += f"\nA slice needs {fewest}. Lower `min_slice` {place}, "
                reason += 'or set small_slices = "ignore" in [validation].'
            return replace(part, reason=reason)
        if score.error:
            where = f" where {score.slice}" if score.slice else ""
            return replace(part, reason=f"{self._title(score, of_one_slice=True)}{where} {score.error}")
        return None

    def _compared(
        self, group: list[Score], design: Design, reference: Reference | None, part_count: int, compares: bool
    ) -> Part:
        assertion = self._assertion
        first = group[0]
        title = self._title(first)
        name = part_name(first, with_slice=not assertion.compares_slices)
        where = f" where {first.slice}" if first.slice and not assertion.compares_slices else ""
        own = Subject(assertion.statistic, self._metric, [Estimate(score, design) for score in group])
        try:
            if assertion.compares_slices and len(group) < 2:
                raise GateError(f"has only one slice to judge, {first.slice}")
            if not compares:
                return Part(
                    name=name,
                    outcome="passed",
                    value=own.value,
                    std=own.std(),
                    rounds=first.rounds,
                    rows=first.rests_on,
                    margin=0.0,
                )
            theirs = self._counterpart(group, reference) if reference else None
            paired = bool(reference and reference.paired)
            level = 1 - (1 - self._spec.validation.confidence) / part_count  # each is a chance of a false alarm
            ends = (
                Comparison(end, title, own, theirs, paired, level, where, part_count).judge() for end in assertion.ends
            )
            part, *far = sorted(ends, key=_safety)
        except GateError as error:
            return Part(name=name, outcome="error", reason=f"{title}{where} {error}", rows=first.rows, unit=first.unit)
        extremes = _extremes_of(own) if assertion.compares_slices else []
        part = replace(
            part, name=name, unit=first.unit, facts=part.facts + extremes, far_bound=far[0].bound if far else None
        )
        return unless_chance(part, first, assertion, self._metric, f"{title}{where}")

    def _counterpart(self, group: list[Score], reference: Reference) -> Subject:
        name = self._assertion.reference
        is_recorded = name == BASELINE and not self._verdict.revision
        estimates = []
        for score in group:
            theirs = reference.by_part.get((score.label, score.slice))
            if theirs is None:
                advice = f"Record it again: {UPDATE}" if is_recorded else ""
                which = f" for {score.slice}" if len(group) > 1 else ""
                raise GateError(f"has no counterpart in {name}{which}", advice)
            if theirs.value is None:
                raise GateError(f"cannot be compared, since for {name} it {theirs.error}")
            if is_recorded and theirs.rows != score.rows and "noise" in self._assertion.units:
                raise GateError(
                    "has other rows than in the baseline, so `noise` cannot be paired", f"Record it again: {UPDATE}"
                )
            if is_recorded and theirs.rows != score.rows and self._metric.additive and self._metric.task:
                raise GateError("is a total over other rows than in the baseline", f"Record it again: {UPDATE}")
            estimates.append(Estimate(theirs, reference.design))
        contrasts = [reference.contrast_by_part.get((score.label, score.slice)) for score in group]
        return Subject(self._assertion.statistic, self._metric, estimates, contrasts)

    def _conclusion(self, reading: Reading) -> Verdict:
        parts = self._verdict.parts
        errors = [part for part in parts if part.outcome == "error" and not part.is_inconclusive]
        ignored = [part for part in parts if part.outcome == "ignored"]
        judged = [part for part in parts if part.margin is not None]
        if ignored:
            names = listing((f"{part.name} ({part.rows})" for part in ignored), 20)
            self._learn(notes=[*self._verdict.notes, f"too small to judge, and ignored: {names}"])
        if not judged:
            raise _first_of(errors, ignored)
        worst = min(judged, key=_safety)
        missed = sum(part.outcome == "failed" for part in judged)
        # A certain miss settles it, whatever more rows would show of the other parts.
        if not all(part.is_within_chance and missed for part in errors):
            raise _beside_misses(_first_of(errors, ignored), missed, worst)
        self._take_figures(worst, reading)
        self._check_can_fail(judged, worst)
        reason = worst.reason + (f" (and {missed - 1:,} more)" if missed > 1 else "")
        outcome: Outcome = "failed" if missed else "error" if worst.is_inconclusive else "passed"
        self._learn(weakest=reading.weakest)
        return replace(self._verdict, outcome=outcome, reason=reason, is_inconclusive=worst.is_inconclusive)

    def _take_figures(self, worst: Part, reading: Reading) -> None:
        rounds = worst.rounds
        only_value = worst.mean if len(self._verdict.parts) == 1 else None
        if not rounds and only_value is not None:
            rounds = [only_value]
        self._learn(deciding=worst, value=worst.value, std=worst.std, bound=worst.bound, margin=worst.margin)
        if worst.outcome == "failed":
            under = self._verdict.evidence_under
            self._learn(exhibit=reading.exhibits.get(worst.name) or (under and under.moved))
        self._learn(interval=worst.interval, rounds=rounds, operator=worst.operator or self._verdict.operator)

    def _check_can_fail(self, judged: list[Part], worst: Part) -> None:
        assertion = self._assertion
        if assertion.upper_end:
            return  # its lower end can
        problem = f"{assertion.subject()} {assertion.operator} {assertion.written_bound} cannot fail"
        if self._is_vacuous(judged):
            advice = "Use a strict operator, or a bound that a bad model misses."
            raise GateError(f"{problem}, since that comes to {worst.bound:.3g}", advice)
        if not all(map(self._is_out_of_reach, judged)):
            return
        if worst.rounds:
            raise GateError(f"{problem}, since a round allows at most {worst.ceiling:,.6g}", COUNTS_A_ROUND)
        advice = "Set a bound that a bad model misses."
        raise GateError(f"{problem}, since these rows allow at most {worst.ceiling:,.6g}", advice)

    def _is_out_of_reach(self, part: Part) -> bool:
        if part.ceiling is None or part.bound is None or self._assertion.at_least:
            return False
        return cannot_fail(self._assertion, replace(self._metric, high=part.ceiling), part.bound)

    def _is_vacuous(self, judged: list[Part]) -> bool:
        return all(part.bound is not None and cannot_fail(self._assertion, self._metric, part.bound) for part in judged)


def _safety(part: Part) -> tuple[bool, float]:
    return part.outcome == "passed", part.margin or 0.0


def _extremes_of(subject: Subject) -> list[Fact]:
    write = formatter(*(extreme.value for extreme in subject.extremes))
    return [
        Fact(
            heading,
            f"{extreme.score.slice}: {write(extreme.value)} on {counted(extreme.score.rests_on, extreme.score.unit)}",
            is_detail=True,
        )
        for heading, extreme in zip(("highest", "lowest"), subject.extremes, strict=True)
    ]


def _beside_misses(error: GateError, missed: int, worst: Part) -> GateError:
    """What was not judged must not hide what has failed."""
    if not missed:
        return error
    headline, _, advice = str(error).partition("\n")
    return GateError(f"{headline}; {counted(missed, 'other')} failed", f"The worst: {worst.reason}.", advice)


def _first_of(errors: list[Part], ignored: list[Part]) -> GateError:
    """Why a threshold was not judged in full."""
    headline, _, advice = (errors or ignored)[0].reason.partition("\n")
    if not errors:
        headline += ", and no slice is left"
    elif len(errors) > 1:
        headline += f" (and {len(errors) - 1:,} more)"
    return GateError(headline, advice)
