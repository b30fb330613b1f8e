"""The models of function.modelval.toml and parity.modelval.toml, as a service might hold them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from data.generate import demand
from sklearn.linear_model import Ridge

KEYWORDS = {
    "billing": "invoice|refund|charge|card|payment|receipt|price",
    "delivery": "parcel|late|courier|tracking|address|lost|arrive",
    "login": "password|account|locked|reset|email|code|sign",
}
EXPORT = Path(__file__).with_name("demand_export.json")


def route(tickets, sharpness):
    """Stands for a call to a service or a network: a frame in, and each topic's probability out."""
    hits = pd.DataFrame({topic: tickets["text"].str.count(words) for topic, words in KEYWORDS.items()})
    odds = np.exp(sharpness * hits)
    return odds.div(odds.sum(axis=1), axis=0)


def original():
    """Stands for a registry: the model as it was trained, on another year's sales."""
    history = demand(np.random.default_rng(1))
    return Ridge().fit(history[["temperature", "weekend"]], history["sold"])


def exported(days):
    """The same model as it is served, from its weights alone."""
    weights = json.loads(EXPORT.read_text())
    return weights.pop("intercept") + days[list(weights)] @ pd.Series(weights)


if __name__ == "__main__":
    model = original()
    weights = dict(zip(model.feature_names_in_, model.coef_.round(6), strict=True))
    EXPORT.write_text(json.dumps(weights | {"intercept": model.intercept_.round(6)}) + "\n")
