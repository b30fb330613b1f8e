"""Gives a ranker its rows query by query, as LightGBM, XGBoost and CatBoost need them."""

from typing import Any

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.units import separate_queries
from pytest_modelval.records.predictions import Array
from pytest_modelval.sources.libraries.base import QUERY_KEYWORDS
from pytest_modelval.usercode.objects import parameters_of


def takes_queries(estimator: Any, data: Dataset) -> bool:
    """Tell whether an estimator is a ranker, on rows that have queries."""
    return data.queries is not None and not parameters_of(estimator.fit).keys().isdisjoint(QUERY_KEYWORDS)


def by_query(data: Dataset, rows: Array) -> tuple[Array, Array]:
    """Return some rows with each query's together, and their queries' numbers."""
    queries = separate_queries(data, rows)
    order = np.argsort(queries, kind="stable")
    return rows[order], queries[order]
