"""Refuses a job that would need too many fits, as early as that can be told."""

from pytest_modelval.records.job import Job, Needs
from pytest_modelval.spec.catalogue import with_custom
from pytest_modelval.spec.fit_limit import check_fit_count, count_min_fits


def check_fewest_fits(job: Job, needs: Needs, rounds: int | None = None) -> None:
    """Count the fits that the file itself states, before any split is made. Making a million takes minutes."""
    rounds = rounds or job.validation.stated_rounds
    metrics = with_custom(job.metrics)
    counts = (
        count_min_fits(job.models[name], rounds, (metrics[request.measure.metric] for request in requests))
        for name, requests in needs.requests.items()
        if name in job.models
    )
    check_fit_count(sum(counts), is_lower_bound=True)
