"""What the splits of every scheme must satisfy."""

import pickle

import numpy as np
import pytest
from samples import ACCURACY, DATA, GIVEN, labelled, validation

from pytest_modelval.schemes import SPLITTERS
from pytest_modelval.spec.schemes import SCHEMES

ROWS = 60
FOREST = '[model]\nestimator = "sklearn.ensemble.RandomForestClassifier"\nparams = { n_estimators = 30 }'
KEYS = {
    "predefined": {"column": "fold"},
    "custom": {"splitter": "sklearn.model_selection.GroupKFold"},
    "bootstrap": {"rounds": 5},
}


@pytest.fixture(params=SPLITTERS, ids=lambda scheme: scheme.facts.name or "none")
def facts(request):
    return request.param.facts


@pytest.fixture
def splits_of(project, facts):
    def splits(seed=0, grouped=facts.name == "custom"):
        pairs = np.arange(ROWS) // 2
        frame = labelled(ROWS).assign(pair=pairs, fold=pairs % 3, p="yes")
        project.write("data.csv", frame)
        roles = 'features = ["x0", "x1"]' + ('\ngroups = "pair"' if grouped else "")
        if facts.name is None:
            return project.prepare(DATA, GIVEN, ACCURACY).study.splits
        scheme = validation(scheme=facts.name, seed=seed, **KEYS.get(facts.name, {}))
        return project.prepare(DATA, roles, FOREST, scheme, ACCURACY).study.splits

    return splits


def listed(splits):
    return [tuple(rows.tolist() for rows in splits[number]) for number in range(splits.rounds)]


def holds_rows_out(facts):
    return facts.has_separate_training_rows and not facts.scores_training_rows


def test_each_entry_has_one_splitter():
    assert sorted(map(id, SCHEMES.values())) == sorted(id(scheme.facts) for scheme in SPLITTERS)


def test_no_round_scores_a_row_twice_or_one_that_it_trains_on(splits_of, facts):
    for train, test in listed(splits_of()):
        assert train
        assert len(set(test)) == len(test) > 0
        assert set(train + test) <= set(range(ROWS))
        assert set(train).isdisjoint(test) == holds_rows_out(facts)


def test_any_worker_gets_any_round_in_any_order(splits_of):
    splits = splits_of()
    elsewhere = pickle.loads(pickle.dumps(splits_of()))
    backwards = [tuple(rows.tolist() for rows in elsewhere[number]) for number in reversed(range(splits.rounds))]
    assert listed(splits) == backwards[::-1]


def test_fingerprints_differ_exactly_when_the_splits_do(splits_of):
    first, second = splits_of(seed=0), splits_of(seed=1)
    assert (first.fingerprint() == second.fingerprint()) == (listed(first) == listed(second))


@pytest.mark.parametrize(
    "facts", [scheme.facts for scheme in SPLITTERS if holds_rows_out(scheme.facts)], ids=lambda facts: facts.name
)
def test_no_group_straddles_a_split(splits_of):
    for train, test in listed(splits_of(grouped=True)):
        assert {row // 2 for row in train}.isdisjoint(row // 2 for row in test)
