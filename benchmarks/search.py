"""Bayesian against random search at an equal budget, on a smooth objective whose best value is 0."""

import statistics
import tempfile
from pathlib import Path

import pytest_modelval
from benchmarks.harness import print_row

MODEL = """
import math
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

class Bowl(RegressorMixin, BaseEstimator):
    def __init__(self, rate=1.0, depth=1, kind="a"):
        self.rate, self.depth, self.kind = rate, depth, kind

    def fit(self, x, y):
        return self

    def predict(self, x):
        return np.full(len(x), (math.log10(self.rate) + 2.3) ** 2 + ((self.depth - 13) / 6) ** 2 + (self.kind != "b"))

def zeros():
    return np.random.default_rng(0).normal(size=(20, 1)), np.zeros(20)
"""
GATE = """
dataset.loader = "bowl:zeros"
validation.scheme = "holdout"
thresholds.mae = 100
[model]
estimator = "bowl:Bowl"
[model.search]
strategy = "{}"
trials = 20
metric = "mae"
validation.scheme = "holdout"
space = {{ rate = {{ min = 1e-5, max = 1.0, log = true }}, depth = {{ min = 1, max = 30 }}, kind = ["a", "b"] }}
"""


def main(names):
    found = {}
    with tempfile.TemporaryDirectory() as name:
        Path(name, "bowl.py").write_text(MODEL)
        for strategy in ("bayes", "random"):
            gate = Path(name, f"{strategy}.modelval.toml")
            gate.write_text(GATE.format(strategy))
            found[strategy] = [pytest_modelval.run(gate, seed=seed, jobs=0)["mae"].value for seed in range(10)]
    print_row("Strategy, 20 trials", "Median loss over 10 seeds", "Worst", "Seeds won", heading=True)
    for strategy, other in (("bayes", "random"), ("random", "bayes")):
        won = sum(own < theirs for own, theirs in zip(found[strategy], found[other], strict=True))
        print_row(f"`{strategy}`", f"{statistics.median(found[strategy]):.3f}", f"{max(found[strategy]):.3f}", won)
