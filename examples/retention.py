"""The model and the metric of custom.modelval.toml."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def build(trees):
    encode = make_column_transformer((OneHotEncoder(), ["region", "contract"]), remainder="passthrough")
    return make_pipeline(encode, RandomForestClassifier(trees, min_samples_leaf=5))


def profit(y_true, y_pred, offer, tenure):
    """Per customer, when everyone predicted to leave gets an offer that keeps them."""
    kept_value = np.where(y_true == "yes", 100 + 2 * tenure, 0)
    return np.mean((y_pred == "yes") * (kept_value - offer))
