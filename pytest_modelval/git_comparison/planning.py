"""Divides the work of a gate's comparisons between the working tree, each revision and the paired scoring."""

from dataclasses import dataclass

from msgspec.structs import replace

from pytest_modelval.judging.needs import find_revision_references, needs_of
from pytest_modelval.records.job import Needs, Request
from pytest_modelval.spec.gate import Check, Spec


@dataclass(frozen=True)
class ComparisonPlan:
    """What one model's comparison with one revision needs."""

    model: str
    reference: str  # `baseline`, or the name of a model that has a `revision`
    paired_needs: Needs  # measured on both sides' exported outputs; a corrected bootstrap estimate is out of bag
    fit_requests: list[Request]  # which need the fitted model, so that each side measures its own

    @classmethod
    def create(cls, spec: Spec, model: str, reference: str, checks: list[Check]) -> ComparisonPlan:
        """Return the plan for `checks`, all of which compare `model` with `reference`."""
        paired = [check for check in checks if _is_about_held_out_rows(spec, check)]
        others = (check for check in checks if needs_fitted_model(spec, check))
        fit_requests = dict.fromkeys(Request.of(check.threshold.assertion) for check in others)
        return cls(model, reference, needs_of(paired, baseline_is_model=True), list(fit_requests))

    @property
    def exported_models(self) -> list[str]:
        """The working tree's models whose outputs the paired scoring reads."""
        return [name for name in self.paired_needs.requests if name != self.reference]


def plan_comparisons(spec: Spec, checks: list[Check], has_base_revision: bool) -> list[ComparisonPlan]:
    """Return a plan for each model and revision that `checks` compare."""
    groups: dict[tuple[str, str], list[Check]] = {}
    for check in checks:
        references = find_revision_references(spec, check, has_base_revision)
        if len(references) == 1 and check.measured_as == check.model:
            groups.setdefault((check.model, references[0]), []).append(check)
    return [ComparisonPlan.create(spec, *key, group) for key, group in groups.items()]


def needs_fitted_model(spec: Spec, check: Check) -> bool:
    """Return whether held-out predictions are not enough to measure `check`."""
    request = Request.of(check.threshold.assertion)
    metric = spec.metrics[request.measure.metric]
    is_corrected = spec.validation.is_corrected and metric.needs_target and not request.each_round
    return not _is_about_held_out_rows(spec, check) or (is_corrected and not metric.compares_models)


def _is_about_held_out_rows(spec: Spec, check: Check) -> bool:
    metric = spec.metrics[check.threshold.assertion.measure.metric]
    return metric.compares_models or (metric.scope == "rows" and not metric.bounds_repeats)


def get_working_tree_needs(spec: Spec, needs: Needs, plans: list[ComparisonPlan]) -> Needs:
    """Return `needs` without all that names a revision, and with the exports that `plans` read."""

    def is_measured_locally(request: Request) -> bool:
        return request.measure.other not in spec.revisions

    requests = {
        name: list(filter(is_measured_locally, own))
        for name, own in needs.requests.items()
        if name not in spec.revisions
    }
    pairings = [
        one for one in needs.pairings if one.reference not in spec.revisions and is_measured_locally(one.request)
    ]
    exports: dict[str, tuple[str, ...]] = {}
    for plan in plans:
        for name in plan.exported_models:
            requests.setdefault(name, [])
            exports[name] = (*exports.get(name, ()), *plan.paired_needs.perturbations_of(name))
    has_dropped_requests = any(not is_measured_locally(request) for own in needs.requests.values() for request in own)
    return replace(
        needs,
        requests=requests,
        pairings=pairings,
        exports=exports,
        is_compared=bool(plans),
        exports_all_outputs=has_dropped_requests,
    )
