"""Hooks that a conftest.py or another plugin may implement."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_modelval.records.verdict import Verdict


@pytest.hookspec
def pytest_modelval_metrics() -> Mapping[str, Mapping[str, Any]] | None:
    """Declare metrics for every gate file: by name, the keys of a [metrics.NAME] table.

    `function` may also be a module-level function.
    """


@pytest.hookspec
def pytest_modelval_verdict(verdict: Verdict) -> None:
    """See each threshold's result, once its outcome is final."""
