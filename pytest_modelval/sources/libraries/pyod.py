"""PyOD."""

from typing import Any

import numpy as np

from pytest_modelval.sources.libraries.base import Library


class PyOD(Library):
    """Its signs are the opposite of scikit-learn's: an anomaly is labelled 1, and scores high."""

    package = "pyod"
    task = "anomaly"

    def has_seen_rows(self, estimator: Any) -> bool:
        return hasattr(estimator, "decision_scores_")

    def get_training_outputs(self, fitted: Any) -> dict[str, Any]:
        stored = {"predict": fitted.labels_, "decision_function": fitted.decision_scores_}
        return {method: self.conventional(fitted, method, values) for method, values in stored.items()}

    def conventional(self, fitted: Any, method: str, answer: Any) -> Any:
        if method == "predict":
            return 1 - 2 * np.asarray(answer, int)
        return -np.asarray(answer) if method == "decision_function" else answer
