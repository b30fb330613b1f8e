"""Guard machine-learning models in CI: thresholds in a TOML file, judged by pytest."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_modelval.api import GateError, Results, Verdict, run

__all__ = ["GateError", "Results", "Verdict", "run"]


def __getattr__(name: str) -> object:
    # pytest imports this package in every project, with or without gate files.
    if name == "__version__":
        from pytest_modelval.spec.version import VERSION

        return VERSION
    if name in __all__:
        from pytest_modelval import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
