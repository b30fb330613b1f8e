"""Data whose truth is known, and small NumPy models for it, since a table takes millions of fits.

The features `a` and `b` carry equal signal, so a model on one is exactly as good as the same model on the other.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

import pytest_modelval

ROWS = 400
ERRORS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "Student's t": lambda rng, size: 2 * rng.standard_t(3, size),
    "lognormal": lambda rng, size: 2 * (rng.lognormal(size=size) - np.exp(0.5)),
}
LEVEL = 100  # keeps the target far from zero, for mape


def simulate(seed, regression, grouped=False, errors="normal", drift=False, signal=1.7, rows=ROWS):
    rng = np.random.default_rng(seed)
    group = np.arange(rows) % 50
    frame = pd.DataFrame({"group": group, "fold": np.arange(rows) % 5, "noise": rng.normal(size=rows)})
    if regression:
        a, b, a2, b2 = rng.normal(size=(4, rows))
        noise = ERRORS[errors](rng, rows) + grouped * rng.normal(size=50)[group]
        for index in range(1, rows * drift):
            noise[index] += 0.6 * noise[index - 1]
        return frame.assign(a=a, b=b, a2=a2, b2=b2, y=LEVEL + a + b + noise)
    y = rng.integers(2, size=50)[group] if grouped else rng.integers(2, size=rows)
    a, b, a2, b2 = signal * y + rng.normal(size=(4, rows)) + 0.7 * grouped * rng.normal(size=(4, 50))[:, group]
    return frame.assign(a=a, b=b, a2=a2, b2=b2, y=y)


def queries(seed, regression):
    """80 queries of 5 rows, some much harder than others."""
    rng = np.random.default_rng(seed)
    query = np.arange(ROWS) // 5
    y = rng.choice(3, ROWS, p=[0.6, 0.25, 0.15])
    return _with_features(rng, rng.exponential(1.5, 80)[query] * y).assign(y=y, query=query)


def tags(seed, regression):
    """Four labels that go together, from common to rare."""
    rng = np.random.default_rng(seed)
    cause = 2 * rng.normal(size=ROWS)
    flags = {f"y{index}": cause + rng.normal(size=ROWS) > cut for index, cut in enumerate((0, 1, 2, 3))}
    return _with_features(rng, cause).assign(**flags)


def series(seed, regression, count=20, shocks=0.0):
    """Each has a level and a volatility of its own, which no model knows. A day's shock hits them all."""
    rng = np.random.default_rng(seed)
    day, own = np.divmod(np.arange(ROWS), count)
    frame = _with_features(rng, 0)
    errors = rng.normal(size=count)[own] + rng.lognormal(0, 0.5, count)[own] * rng.normal(size=ROWS)
    errors += shocks * rng.normal(size=ROWS)[day]
    return frame.assign(y=LEVEL + frame["a"] + frame["b"] + errors, day=day, series=own)


def _with_features(rng, signal):
    features = dict(zip(("a", "b", "a2", "b2"), signal + rng.normal(size=(4, ROWS)), strict=True))
    return pd.DataFrame(features | {"noise": rng.normal(size=ROWS)})


def run_gate(seed, is_regression, dataset, validation, tables):
    """Judge one simulated data set with the product itself."""
    for key, default in (("loader", "benchmarks.simulated:simulate"), ("target", "y")):
        if f"{key} =" not in dataset:
            dataset += f'\n{key} = "{default}"'
    with tempfile.TemporaryDirectory() as folder:
        gate = Path(folder, "g.modelval.toml")
        gate.write_text(f"""
            [dataset]
            features = ["a", "b", "a2", "b2", "noise"]
            params.seed = {seed}
            params.regression = {str(is_regression).lower()}
            {dataset}
            [validation]
            seed = {seed}
            {validation}
            {tables}
        """)
        return pytest_modelval.run(gate, jobs=0)


class OnOneFeature(BaseEstimator):
    """`harm` makes it truly worse, by mixing in noise."""

    def __init__(self, feature=0, harm=0.0, oob_score=False):
        self.feature, self.harm, self.oob_score = feature, harm, oob_score

    def column(self, x, offset=0):
        x = np.asarray(x)
        return x[:, self.feature + offset] + self.harm * x[:, -1]


class Line(RegressorMixin, OnOneFeature):
    def fit(self, x, y):
        values = np.asarray(x)[:, self.feature]
        centred = values - values.mean()
        self.slope_ = centred @ y / (centred @ centred)
        self.intercept_ = y.mean() - self.slope_ * values.mean()
        if self.oob_score:  # as many bags would give: each row from a fit on the others
            leverage = 1 / len(y) + centred**2 / (centred @ centred)
            self.oob_prediction_ = y - (y - self.predict(x)) / (1 - leverage)

    def predict(self, x):
        return self.intercept_ + self.slope_ * self.column(x)


class Midpoint(ClassifierMixin, OnOneFeature):
    """Linear discriminant analysis in one dimension."""

    def fit(self, x, y):
        values = self.column(x)
        self.cut_ = self.cut(values, y)
        self.sign_ = np.sign(values[y == 1].mean() - values[y == 0].mean())

    def cut(self, values, y):
        return (values[y == 0].mean() + values[y == 1].mean()) / 2

    def decision_function(self, x):
        return self.sign_ * (self.column(x) - self.cut_)

    def predict(self, x):
        return (self.decision_function(x) > 0).astype(int)


class Tagger(Midpoint):
    def fit(self, x, y):
        self.cuts_ = np.array([self.cut(self.column(x), label) for label in y.T])

    def predict(self, x):
        return (self.column(x)[:, np.newaxis] > self.cuts_).astype(int)


class Fixed(Midpoint):
    """It learns nothing, as with predictions that were made elsewhere."""

    def fit(self, x, y):
        self.cut_, self.sign_ = 0.85, 1


class Stump(Midpoint):
    def cut(self, values, y):
        order = np.argsort(values)
        best = np.argmax(np.cumsum(1 - 2 * y[order])[:-1])
        return values[order][best : best + 2].mean()


class Torn(Stump):
    """A stump on whichever of two equally good features fits better, which changes from one round to the next."""

    def fit(self, x, y):
        cuts = {offset: self.cut(self.column(x, offset), y) for offset in (0, 2)}
        self.offset_ = max(cuts, key=lambda offset: np.mean((self.column(x, offset) > cuts[offset]) == y))
        self.cut_ = cuts[self.offset_]

    def decision_function(self, x):
        return self.column(x, self.offset_) - self.cut_


class Bagged(Stump):
    def fit(self, x, y):
        super().fit(x, y)
        values, votes = self.column(x), np.zeros((len(y), 2))
        for bag in np.random.default_rng(0).integers(len(y), size=(40, len(y))):
            left_out = np.bincount(bag, minlength=len(y)) == 0
            votes[left_out, (values[left_out] > self.cut(values[bag], y[bag])).astype(int)] += 1
        self.oob_decision_function_ = votes / votes.sum(axis=1, keepdims=True)


class Nearest(ClassifierMixin, OnOneFeature):
    def fit(self, x, y):
        self.values_, self.labels_ = self.column(x), y

    def predict(self, x):
        return self.labels_[np.abs(self.column(x)[:, np.newaxis] - self.values_).argmin(axis=1)]


def own_rmse(y_true, y_pred):
    """A loss whose formula the gate does not know."""
    return np.sqrt(np.mean((y_true - y_pred) ** 2))
