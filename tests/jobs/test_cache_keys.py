"""What the cache's keys depend on, and what makes an entry unusable, without running a gate."""

import os

import pytest
from samples import ACCURACY, DATA, LOGISTIC, labelled

from pytest_modelval.engine.stored_rounds import Unusable, read_rounds
from pytest_modelval.jobs import keys
from pytest_modelval.jobs.cache import Cache
from pytest_modelval.jobs.keys import CodeInputs, JobInputs, environment_digest
from pytest_modelval.jobs.resolve import Variation, make_job
from pytest_modelval.judging.needs import needs_of
from pytest_modelval.records.job import Needs
from pytest_modelval.records.summary import Summary
from pytest_modelval.spec.gate import read_specs


@pytest.fixture
def cache(project, frame):
    os.mkdir("cache")
    return Cache(lambda: os.path.abspath("cache"), most_bytes=10**6)


def compute_keys(project, *tables, environment="installed", **variation):
    (spec,) = read_specs(project.gate(DATA, LOGISTIC, *tables, ACCURACY))
    inputs = JobInputs(make_job(spec, Variation(**variation)), [], environment)
    return inputs.summary_key(), inputs.predictions_key("model", "rows and splits", "")


@pytest.mark.parametrize(
    "change",
    [
        lambda project: compute_keys(project, environment="upgraded"),
        lambda project: compute_keys(project, model_seed=1),
        lambda project: compute_keys(project, sabotage="shuffled labels"),
        lambda project: compute_keys(project, "params.C = 2"),
        lambda project: compute_keys(project, "[validation]\nfolds = 3"),
        lambda project: project.write("data.csv", labelled(seed=1)) and compute_keys(project),
    ],
    ids=["libraries", "model seed", "negative control", "parameters", "scheme", "data"],
)
def test_both_keys_change_with_any_input_of_a_fit(project, frame, change):
    keys = compute_keys(project)
    assert compute_keys(project) == keys
    assert set(change(project)).isdisjoint(keys)


def test_environment_digest_follows_installed_distributions(project, monkeypatch):
    monkeypatch.syspath_prepend(project.write("site/boosting-1.0.dist-info/RECORD", "old").parent.parent)
    digests = [environment_digest()]
    project.write("site/boosting-1.0.dist-info/RECORD", "new")
    digests.append(environment_digest())
    os.rename("site/boosting-1.0.dist-info", "site/boosting-1.1.dist-info")
    assert len({*digests, environment_digest()}) == 3


@pytest.mark.parametrize(
    ("tables", "is_cacheable"),
    [
        ([ACCURACY], True),
        (["[thresholds]\nfit_time = 9"], False),
        (["[thresholds]\nscore_time = 9"], False),
        (['[thresholds]\n"latency(0.5)" = 9'], False),
        (['search = { space.C = [1, 2], metric = "fit_time" }', ACCURACY], False),
    ],
)
def test_gate_with_a_timing_has_no_cache_key(project, frame, tables, is_cacheable):
    (spec,) = read_specs(project.gate(DATA, LOGISTIC, *tables))
    assert keys.is_cacheable(spec, make_job(spec, Variation()), needs_of(spec.checks), False) == is_cacheable


def test_stored_predictions_with_a_changed_byte_are_unusable(project, cache):
    body = b"\x97\x00\x80\x80\xc2\xc0\x80\xc0"  # round 0, with no outputs
    cache.keep_predictions("key", [project.write("rounds", len(body).to_bytes(8) + body)], CodeInputs(), [])
    stored = cache.predictions("key")
    assert [one.number for one in read_rounds(stored.path, stored.chunks[0])] == [0]
    entry = project.path / "cache/key"
    entry.write_bytes(entry.read_bytes().replace(body, b"\x97\x01" + body[2:]))
    with pytest.raises(Unusable):
        list(read_rounds(stored.path, stored.chunks[0]))


def test_entry_is_not_served_under_another_key(cache):
    cache.keep_summary("first", Needs({}), Summary(), CodeInputs())
    os.rename("cache/first", "cache/second")
    assert cache.summary("second", Needs({})) is None
