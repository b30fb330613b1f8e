"""skorch, which gives PyTorch modules scikit-learn's interface."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.records.predictions import Array
from pytest_modelval.sources.libraries.base import Converter, Library
from pytest_modelval.spec.tables import Params
from pytest_modelval.usercode.randomness import keeping_random_state

_PARTS = ("module", "criterion", "optimizer", "iterator_train", "iterator_valid", "callbacks", "dataset", "compile")


class Skorch(Library):
    """It passes `module__name` on unchecked, and wants float32 arrays and label codes."""

    package = "skorch"
    takes_label_codes = True

    def accepts(self, estimator: Any, parameter: str) -> bool:
        return parameter.partition("__")[0] in _PARTS or super().accepts(estimator, parameter)

    def learnt_attributes(self, estimator: Any) -> set[str]:
        return {"module_"} if self.has_seen_rows(estimator) else set()

    def has_seen_rows(self, estimator: Any) -> bool:
        return bool(getattr(estimator, "initialized_", False))

    def feature_converter(self, estimator: Any, features: Any) -> Converter | None:
        are_token_ids = isinstance(features, np.ndarray) and features.dtype.kind in "iu"
        if are_token_ids or not hasattr(features, "astype"):
            return None
        precision = _precision(estimator)
        if isinstance(features, pd.DataFrame):
            return lambda rows: rows.to_numpy(precision, na_value=np.nan, copy=True)
        return lambda rows: rows.astype(precision)

    def saved_converter(self, fitted: Any, features: Any) -> Converter | None:
        return self.feature_converter(fitted, features)

    def target_for(self, estimator: Any, features: Any, target: Array) -> Array:
        from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier

        if isinstance(estimator, NeuralNetClassifier):
            return target.astype(np.int64)
        target = target.astype(_precision(estimator))
        if isinstance(estimator, NeuralNetBinaryClassifier) or self._predicts_a_vector(estimator, features):
            return target
        return target.reshape(-1, 1)

    def _predicts_a_vector(self, estimator: Any, features: Any) -> bool:
        """A loss would broadcast a column against a vector, and the net would learn only the mean."""
        if features is None:
            return False
        with keeping_random_state():
            return bool(self.unfitted_copy(estimator).initialize().predict(features[:2]).ndim == 1)

    def stopping_arguments(self, estimator: Any, features: Any, target: Array | None, weights: Array | None) -> Params:
        from skorch.dataset import Dataset
        from skorch.helper import predefined_split

        estimator.set_params(train_split=predefined_split(Dataset(features, target)))
        return {}


def _precision(estimator: Any) -> Any:
    torch = sys.modules["torch"]
    module = getattr(estimator, "module_", estimator.module)
    weights = next(module.parameters(), None) if isinstance(module, torch.nn.Module) else None
    kind = torch.get_default_dtype() if weights is None else weights.dtype
    return np.float64 if kind == torch.float64 else np.float32
