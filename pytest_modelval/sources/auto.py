"""`preprocess = "auto"`: impute, scale and one-hot encode, learning only from a round's training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.content import unsuitable
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.table import folded, is_numeric
from pytest_modelval.data.target import check_spellings
from pytest_modelval.spec.problems import GateError

WIDEST_DENSE = 256  # indicators


def auto_columns(data: Dataset, features: pd.DataFrame, named_by_steps: list[str]) -> list[str]:
    """Return the columns that are left to preprocess, or raise if one cannot be encoded."""
    claimed = set(map(folded, named_by_steps))
    as_typed = set(map(folded, data.options.text))
    kinds = {name: kind.kind for name, kind in features.dtypes.items() if folded(name) not in claimed}
    numbers = [name for name, kind in kinds.items() if kind == "f"]
    infinite = np.argwhere(np.isinf(features[numbers].to_numpy(dtype=float, na_value=np.nan)))
    if len(infinite):
        row, column = infinite[0]
        raise GateError(
            f"{data.table.origin.place(row)} has an infinite value in `{numbers[column]}`",
            "Correct it, or set missing = [inf, -inf] in [dataset.read].",
        )
    for name in (name for name, kind in kinds.items() if kind not in "biuf"):
        if content := unsuitable(features[name]):
            raise GateError(
                f'the column `{name}` holds {content}, which preprocess = "auto" cannot encode',
                f'Add ignore = ["{name}"] to [dataset], or give the column a step of its own with `columns`.',
            )
        if folded(name) not in as_typed:
            codes, categories = pd.factorize(features[name])
            advice = f'Spell it one way or, if they are two categories, set text = ["{name}"] in [dataset.read].'
            check_spellings(data.table, codes, categories.tolist(), name, advice)
    return list(kinds)


@dataclass
class AutoPreprocessor:
    """A median imputer and a standard scaler on numbers, and a one-hot encoder on the rest.

    A missing category is a category, and one that training lacks is all zeros.
    """

    may_be_sparse: bool

    def fit(self, features: pd.DataFrame, target: Any = None) -> AutoPreprocessor:
        """Learn the medians, the scales and the categories."""
        from sklearn.compose import make_column_transformer
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder, StandardScaler

        numbers = [place for place, kind in enumerate(features.dtypes) if kind.kind in "biuf"]
        words = [place for place in range(features.shape[1]) if place not in numbers]
        plain = _as_floats_and_text(features)
        categories = sum(plain.iloc[:, place].nunique(dropna=False) for place in words)
        is_sparse = self.may_be_sparse and categories > WIDEST_DENSE
        self._transformer = make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()), numbers),
            (OneHotEncoder(handle_unknown="ignore", sparse_output=is_sparse), words),
            sparse_threshold=float(is_sparse),
        )
        self._transformer.set_output(transform="default").fit(plain)
        return self

    def transform(self, features: pd.DataFrame) -> Any:
        """Return the numbers, and then each category's indicator."""
        return self._transformer.transform(_as_floats_and_text(features))


def _as_floats_and_text(features: pd.DataFrame) -> pd.DataFrame:
    def plain(column: pd.Series) -> pd.Series:
        if is_numeric(column):
            return pd.Series(column.to_numpy(dtype=float, na_value=np.nan))
        return pd.Series([None if pd.isna(cell) else str(cell) for cell in column], dtype=object)

    return pd.concat([plain(features[name]) for name in features.columns], axis=1)
