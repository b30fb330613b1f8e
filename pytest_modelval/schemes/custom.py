"""Any scikit-learn splitter, by its import path."""

from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes.base import Population, Scheme
from pytest_modelval.schemes.splits import Listed, Split, Splits
from pytest_modelval.spec import limits, schemes
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.faults import loading
from pytest_modelval.usercode.objects import build

_BYTES_A_SPLIT = 200  # beside its indices


class Custom(Scheme):
    """Lists the splits once, since a splitter need not repeat itself in each worker."""

    facts = schemes.CUSTOM

    def split(self, population: Population) -> Splits:
        path = population.table.splitter or ""
        splitter = build(path, population.table.params or {})
        if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = population.seed
        positions = np.arange(len(population), dtype=np.min_scalar_type(-len(population)))
        pairs: list[Split] = []
        size = 0
        with loading(f"the splitter {path}"):
            for sides in splitter.split(*_arguments(population)):
                train, test = (positions[np.asarray(side)] if len(side) else positions[:0] for side in sides)
                pairs.append((train, test))
                population.check_apart((train, test), f"the two sides of split {len(pairs)} of {path}")
                size += train.nbytes + test.nbytes + _BYTES_A_SPLIT
                if len(pairs) > limits.ROUNDS or size > limits.KEPT_BYTES:
                    raise GateError(f"{path} gives too many splits; it was stopped after {len(pairs):,}")
        if not pairs:
            raise GateError(f"{path} gave no splits")
        return Listed(description=f"{type(splitter).__name__} × {len(pairs):,}", rounds=len(pairs), pairs=pairs)


def _arguments(population: Population) -> tuple[Any, Array | None, Array | None]:
    """The features, the labels and the groups."""
    data = population.data
    rows = population.rows
    features = data.frame().iloc[rows] if data.opaque_features is None else data.opaque_features[rows]
    has_own_units = population.units is not None and data.instants is None
    groups = population.units if has_own_units else population.of(data.groups)
    return features, data.labels(rows), groups
