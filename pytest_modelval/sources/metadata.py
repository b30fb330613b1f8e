"""Decides which steps receive the rows' weights and groups, and under which keywords."""

from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from pytest_modelval.sources import traits
from pytest_modelval.sources.route import GROUPS, WEIGHTS, Route
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.objects import parameters_of, takes_any_keyword

_NO_ROUTING = (NotImplementedError, AttributeError, TypeError)


def routes_for(steps: list[Any], has_weights: bool, has_groups: bool) -> list[Route]:
    """Return a route for each of `steps`. Unless metadata routing is in use, only the last step gets the weights."""
    if not (has_weights or has_groups):
        return [Route() for _ in steps]
    requests = [_collect_weight_requests(step) if has_weights else set() for step in steps]
    is_routed = bool(get_config()["enable_metadata_routing"] or any(requests))
    keywords = [_get_routed_keywords(step) if has_weights and is_routed else [] for step in steps]
    last = steps[-1]
    is_decided = keywords[-1] or requests[-1] or (any(keywords) and WEIGHTS not in parameters_of(last.fit))
    if has_weights and not is_decided:
        keywords[-1] = [_get_default_keyword(last, is_routed)]
    routes = []
    for step, step_keywords in zip(steps, keywords, strict=True):
        takes_groups = has_groups and _takes_groups(step)
        routes.append(Route(step_keywords, takes_groups, is_routed or (takes_groups and not _forwards_groups(step))))
    return routes


def list_consumed_weight_names(estimator: Any) -> list[str]:
    """Return the names under which scikit-learn's routing would deliver weights to `estimator.fit`."""
    aliases = {request for request in _collect_weight_requests(estimator) if isinstance(request, str)}
    return sorted(_get_routing(estimator).consumes("fit", [WEIGHTS, *aliases]))


def _get_routing(step: Any) -> Any:
    try:
        return get_routing_for_object(step)
    except _NO_ROUTING:
        return MetadataRequest(None)


def _get_explicit_request(estimator: Any) -> bool | str | None:
    """Return the `sample_weight` argument of `estimator.set_fit_request`, or None if it was not given.

    `get_routing_for_object` would add the requests that scikit-learn makes automatically.
    """
    try:
        routing = estimator.get_metadata_routing()
    except _NO_ROUTING:
        return None
    if not isinstance(routing, MetadataRequest):  # it also routes metadata, to members or to callbacks
        routing = next((route.router for name, route in routing if name == "$self_request"), MetadataRequest(None))
    request = routing.fit.requests.get(WEIGHTS)
    return request if isinstance(request, bool) or (isinstance(request, str) and request.isidentifier()) else None


def _collect_weight_requests(step: Any) -> set[bool | str]:
    requests = map(_get_explicit_request, traits.family(step))
    return {request for request in requests if request is not None}


def _get_routed_keywords(step: Any) -> list[str]:
    """A step's own alias is resolved by the router above it, so the step itself takes `sample_weight`."""
    alias = _get_explicit_request(step)
    return sorted({WEIGHTS if name == alias else name for name in list_consumed_weight_names(step)})


def _get_default_keyword(estimator: Any, is_routed: bool) -> str:
    if hasattr(estimator, "steps") and not is_routed:
        name, last = estimator.steps[-1]
        return f"{name}__{_get_default_keyword(last, is_routed)}"
    if traits.is_search(estimator):
        return _get_default_keyword(estimator.estimator, is_routed)
    accepted = parameters_of(estimator.fit)
    if WEIGHTS not in accepted and not takes_any_keyword(accepted):
        raise GateError(
            f"the rows have weights, but {type(estimator).__name__}.fit takes no `sample_weight`",
            "Choose a model that does, or move the column from `weights` to `ignore`.",
        )
    return WEIGHTS


def _takes_groups(step: Any) -> bool:
    if step is None or not hasattr(step, "fit"):
        return False
    has_own_splitter = traits.is_search(step) and hasattr(step.cv, "split") and traits.package_of(step.cv) != "sklearn"
    return has_own_splitter or GROUPS in parameters_of(step.fit) or bool(_get_routing(step).consumes("fit", [GROUPS]))


def _forwards_groups(step: Any) -> bool:
    """Return whether `step.fit(groups=...)` reaches every consumer without metadata routing."""
    return GROUPS in parameters_of(step.fit) or (traits.is_search(step) and not _takes_groups(step.estimator))
