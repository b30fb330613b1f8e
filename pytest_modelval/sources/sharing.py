"""Lets the candidates of a search share the steps that they do not change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_modelval.records.predictions import Array
from pytest_modelval.sources.prefix import Prefix
from pytest_modelval.usercode.randomness import RandomState


@dataclass(frozen=True)
class _FittedSteps:
    key: str  # all that shaped them
    prefix: Prefix
    random_state: RandomState  # as they left it


class SharedSteps:
    """The steps last fitted on one set of training rows: none of them, the first, the first two, and so on."""

    def __init__(self) -> None:
        self._chain: list[_FittedSteps] = []
        self._scored: dict[int, tuple[Array, Any]] = {}

    def resume(self, keys: list[str]) -> tuple[Prefix, int] | None:
        """Return the longest run of fitted steps that these keys share, and how many steps it has."""
        matching = 0
        while matching < min(len(keys), len(self._chain)) and self._chain[matching].key == keys[matching]:
            matching += 1
        del self._chain[matching:]
        if not self._chain:
            self._scored.clear()
            return None
        self._chain[-1].random_state.restore()
        return self._chain[-1].prefix, matching - 1

    def keep(self, key: str, prefix: Prefix) -> None:
        """Add one more fitted step."""
        self._chain.append(_FittedSteps(key, prefix, RandomState.now()))

    def features_of(self, inputs: Callable[[Array], Any], rows: Array) -> Any:
        """Return one object for the same rows, by which the steps know what they have already transformed."""
        if id(rows) not in self._scored:
            self._scored[id(rows)] = rows, inputs(rows)
        return self._scored[id(rows)][1]
