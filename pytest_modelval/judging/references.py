"""Finds the scores that a threshold is compared with: another model's, a baseline file's or a git revision's."""

from dataclasses import dataclass, field

from pytest_modelval.judging.baseline import UPDATE, Baselines, changes_since
from pytest_modelval.judging.baseline_format import StoredBaseline, format_entry_key
from pytest_modelval.records.job import Request
from pytest_modelval.records.summary import Contrast, Design, Evidence, Reading, Score, Summary
from pytest_modelval.spec.assertion import BASELINE, TRAIN
from pytest_modelval.spec.gate import Check, Spec
from pytest_modelval.spec.problems import GateError


@dataclass
class Reference:
    """The scores that a subject is compared with."""

    scores: list[Score]
    design: Design
    paired: bool = True
    contrasts: list[Contrast] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.by_part = {(score.label, score.slice): score for score in self.scores}
        self.contrast_by_part = {(one.label, one.slice): one for one in self.contrasts}


def reading_of(summary: Summary, model: str, request: Request) -> tuple[Reading, Evidence]:
    """Return a model's reading and its evidence, or raise the reason why it has none."""
    problem = summary.error or summary.models[model].error or summary.models[model].readings[request.key].error
    if problem:
        raise GateError(problem)
    evidence = summary.models[model].evidence
    assert evidence
    return summary.models[model].readings[request.key], evidence


def compared_with_itself(model: str) -> GateError:
    """Return the error for a gated model that a threshold names."""
    return GateError(
        f"{model} is compared with itself, which judges nothing", f"Set gated = false in [models.{model}]."
    )


class ReferenceFinder:
    """Finds one check's reference."""

    def __init__(
        self, spec: Spec, check: Check, summary: Summary, baselines: Baselines, revision: str | None = None
    ) -> None:
        """`revision` is the title of the git revision whose model is in `summary`."""
        self._check = check
        self._summary = summary
        self._baselines = baselines
        self._assertion = assertion = check.threshold.assertion
        self._metric = spec.metrics[assertion.measure.metric]
        self._request = Request.of(assertion)
        self.revision = revision
        self.name = assertion.reference or ""  # in the summary
        self.changes: list[str] = []  # since the baseline, which are worth showing even if it cannot be used

    def restrict(self, reading: Reading) -> Reading:
        """Return the model's `reading` on the rows that the reference answered, or raise if those are too few."""
        partial = reading.partial.get(self.name)
        if partial and (error := partial.candidate.error or partial.reference.error):
            raise GateError(error)
        return partial.candidate if partial else reading

    def reference(self, evidence: Evidence) -> Reference | None:
        """Return the reference of a model with this evidence, if the check has one."""
        name = self.name
        model = self._check.measured_as
        if not name:
            return None
        if name == BASELINE and not self.revision:
            return self._recorded(self._baselines.recorded, evidence)
        is_its_own = name == TRAIN or self._assertion.is_against_clean
        if name == model and not is_its_own:
            raise compared_with_itself(model)
        request = Request.of_reference(self._assertion)
        try:
            reading, theirs = reading_of(self._summary, model if is_its_own else name, request)
        except GateError as error:
            whose = f"the model of {self.revision}" if self.revision else f"the reference {name}"
            raise GateError(f"{whose} has no score: {error}") from None
        assert theirs.design
        own, _ = reading_of(self._summary, model, self._request)
        if partial := own.partial.get(name):
            own, reading = partial.candidate, partial.reference
        return Reference(reading.scores, theirs.design, contrasts=own.contrasts.get(name, []))

    def _recorded(self, baseline: StoredBaseline | None, evidence: Evidence) -> Reference:
        title = self._request.title
        now = evidence.design
        entry = baseline.models.get(self._check.model, {}).get(format_entry_key(self._request)) if baseline else None
        if baseline is None or entry is None:
            advice = f"Compare with a branch by --modelval-against=main, or record one with `{UPDATE}` and commit it."
            raise GateError(f"no baseline is recorded for {title}", advice)
        run = baseline.runs[entry.run]
        design = run.design.to_design()
        measure = self._assertion.measure
        assert now
        self.changes = changes_since(run, evidence)
        about_positive = self._metric.per_class and not (measure.average or measure.label or measure.every_class)
        if about_positive and design.positive != now.positive and not self._metric.is_symmetric:
            raise GateError(
                f"the baseline's {title} is for the class `{design.positive}`, not `{now.positive}`",
                f"Record it again: {UPDATE}",
            )
        paired = design.splits == now.splits
        if not paired and "noise" in self._assertion.units:
            raise GateError(
                "the data or the splits changed since the baseline, so `noise` cannot be paired",
                f"It would silently widen. Record the baseline again ({UPDATE}), use a fixed margin, or, for data "
                "that keeps changing, compare with a branch by --modelval-against.",
            )
        if not paired and self._depends_on_the_change(design, now):
            raise GateError(
                f"{title} is a total, and the baseline's was taken over other rows or splits",
                f"Record the baseline again ({UPDATE}), or compare a rate or a mean.",
            )
        return Reference(entry.to_scores(), design, paired)

    def _depends_on_the_change(self, then: Design, now: Design) -> bool:
        """Whether the measure grows with the number of rows, and the two designs score other rows."""
        same_scheme = then.description == now.description
        if self._metric.grows_with_rows:  # which no split affects
            return then.rows != now.rows or (same_scheme and then.seed == now.seed)
        is_size = self._metric.additive and self._metric.task is None
        if is_size:  # which is there to notice that the rows have changed
            return not same_scheme
        return self._metric.additive
