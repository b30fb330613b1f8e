"""What workers must measure for some thresholds to be judged."""

from collections.abc import Iterable, Iterator

from pytest_modelval.records.job import Needs, Pairing, Request
from pytest_modelval.spec.assertion import BASELINE, TRAIN
from pytest_modelval.spec.gate import Check, Spec


def needs_of(checks: Iterable[Check], curves: bool = False, baseline_is_model: bool = False) -> Needs:
    """Return what must be measured to judge `checks`. With `baseline_is_model`, `baseline` is measured and paired."""
    requests: dict[str, dict[Request, None]] = {}
    pairings: dict[Pairing, None] = {}
    has_baseline = False
    for check in checks:
        assertion = check.threshold.assertion
        request = Request.of(assertion)
        reference = assertion.reference
        wanted = [(check.measured_as, request)]
        if reference == BASELINE and not baseline_is_model:
            has_baseline = True
        elif reference == TRAIN:
            wanted.append((check.measured_as, Request.of_reference(assertion)))
        elif reference and (reference != check.model or assertion.is_against_clean):
            pairing = Pairing(check.model, reference, request, assertion.is_against_clean)
            pairings[pairing] = None
            wanted = pairing.sides
        for model, own in _with_counterparts(wanted):
            requests.setdefault(model, {})[own] = None
    return Needs({name: list(own) for name, own in requests.items()}, list(pairings), has_baseline, curves)


def _with_counterparts(wanted: list[tuple[str, Request]]) -> Iterator[tuple[str, Request]]:
    """A counterpart is asked for the same measure, so that it keeps the same kinds of prediction for its rows."""
    for model, request in wanted:
        yield model, request
        if view := request.counterpart_of(model):
            yield view[0], Request(request.measure, under=view[1])


def find_revision_references(spec: Spec, check: Check, has_base_revision: bool) -> list[str]:
    """Return the references of `check` that are the models of git revisions."""
    assertion = check.threshold.assertion
    names = dict.fromkeys([None if assertion.is_against_clean else assertion.reference, assertion.measure.other])
    return [name for name in names if name and (name in spec.revisions or (name == BASELINE and has_base_revision))]
