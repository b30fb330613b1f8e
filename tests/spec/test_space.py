"""Search spaces."""

import math

import pytest
from scipy import stats

from pytest_modelval.spec import space
from pytest_modelval.spec.tables import Search


@pytest.mark.parametrize(
    ("entry", "points"),
    [
        ({"min": 0, "max": 0.3, "step": 0.1}, [0, 0.1, 0.2, 0.3]),
        ({"min": 100, "max": 300, "step": 50}, [100, 150, 200, 250, 300]),
        ({"min": 1, "max": 8, "step": 3}, [1, 4, 7, 8]),
        ({"min": 1, "max": 4}, [1, 2, 3, 4]),
        ({"min": 0.0, "max": 1.0}, [index / 10 for index in range(11)]),
        ({"min": 1e-5, "max": 0.1, "log": True}, [1e-5, 1e-4, 1e-3, 0.01, 0.1]),
        ({"min": 1, "max": 1000, "log": True}, [1, 10, 100, 1000]),
        ("fixed", ["fixed"]),
    ],
)
def test_a_grid_includes_its_ends_exactly(entry, points):
    found = [candidate["a"] for candidate in space.candidates(Search({"a": entry}), 0)]
    assert found == points
    assert type(found[-1]) is type(points[-1])


def test_random_candidates_are_seeded_distinct_and_within_their_ranges():
    search = Search({"a": {"min": 1, "max": 3}, "b": {"min": 1e-4, "max": 1.0, "log": True}}, "random", 400)
    drawn = space.candidates(search, 0)
    assert drawn == space.candidates(search, 0) != space.candidates(search, 1)
    assert {candidate["a"] for candidate in drawn} == {1, 2, 3}
    assert stats.kstest([math.log10(candidate["b"]) for candidate in drawn], "uniform", (-4, 4)).pvalue > 0.01
    assert len(space.candidates(Search({"a": [1, 2]}, "random", 20), 0)) == 2
