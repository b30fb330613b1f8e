"""Chooses a search's next candidate by a Gaussian process and expected improvement."""

import warnings

from pytest_modelval.spec import space
from pytest_modelval.spec.tables import Params, Search

_FEWEST_RANDOM = 4


def propose(search: Search, seed: int, history: list[tuple[Params, float | None]]) -> Params:
    """`history` holds each candidate's merit: higher is better, and None is a failure."""
    draws = space.candidates(search, seed)
    tried = {repr(params) for params, _ in history}
    untried = next(draw for draw in draws if repr(draw) not in tried)
    merits = [merit for _, merit in history if merit is not None]
    if len(history) < max(_FEWEST_RANDOM, len(draws) // 4) or len(set(merits)) < 2:
        return untried
    from bayes_opt import BayesianOptimization
    from bayes_opt.acquisition import ExpectedImprovement

    dimensions = space.dimensions(search)
    optimiser = BayesianOptimization(
        f=None,
        pbounds=dict.fromkeys(_coordinates(dimensions, untried), (0.0, 1.0)),
        acquisition_function=ExpectedImprovement(xi=0.0),
        random_state=(seed + len(history)) % 2**32,
        allow_duplicate_points=True,
        verbose=0,
    )
    for params, merit in history:
        optimiser.register(_coordinates(dimensions, params), min(merits) if merit is None else merit)
    with warnings.catch_warnings(action="ignore"):
        point = optimiser.suggest()
    candidate = {name: _value(name, entry, point) for name, entry in dimensions.items()}
    # Rounding to integers and categories can land on a candidate that has been tried.
    return untried if repr(candidate) in tried else candidate


def _coordinates(dimensions: dict[str, space.Dimension], params: Params) -> dict[str, float]:
    """A point in the unit cube, with one axis for each choice of a list."""
    point = {}
    for name, entry in dimensions.items():
        if not isinstance(entry, list):
            point[name] = space.position_of(entry, params[name])
        elif len(entry) > 1:
            point |= {
                f"{name} {index}": float(repr(choice) == repr(params[name])) for index, choice in enumerate(entry)
            }
    return point


def _value(name: str, entry: space.Dimension, point: dict[str, float]) -> object:
    if isinstance(entry, list):
        return entry[max(range(len(entry)), key=lambda index: point.get(f"{name} {index}", 0.0))]
    return space.value_at(entry, float(point[name]))
