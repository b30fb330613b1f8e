"""Writes the synthetic data in this folder: python examples/data/generate.py"""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent


def churn(rng, rows=1500):
    contract = rng.choice(["monthly", "yearly", "two-year"], rows, p=[0.5, 0.3, 0.2])
    region = rng.choice(["north", "south", "east", "west"], rows)
    tenure, calls = rng.integers(1, 72, rows), rng.poisson(1.5, rows)
    charge = rng.normal(65, 22, rows).clip(15).round(2)
    risk = 2.6 * (contract == "monthly") - 0.07 * tenure + 1.1 * calls + 0.035 * charge - 4.2
    noise = rng.logistic(size=rows) * np.where(region == "west", 1.9, 0.8)
    return pd.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in rng.permutation(rows)],
            "region": region,
            "contract": contract,
            "tenure": tenure,
            "support_calls": calls,
            "monthly_charge": np.where(rng.random(rows) < 0.02, np.nan, charge),
            "churned": np.where(risk + noise > 0, "yes", "no"),
        }
    )


def tickets(rng, rows=300):
    topics = {
        "billing": ["invoice", "refund", "charge", "card", "payment", "receipt", "price"],
        "delivery": ["parcel", "late", "courier", "tracking", "address", "lost", "arrive"],
        "login": ["password", "account", "locked", "reset", "email", "code", "sign"],
    }
    filler = ["my", "the", "is", "not", "please", "help", "again", "today", "still", "why"]
    everything = [word for words in topics.values() for word in words]
    labels = rng.choice(list(topics), rows)
    texts = [
        " ".join(rng.permutation([*rng.choice(topics[label], 3), *rng.choice(everything, 2), *rng.choice(filler, 4)]))
        for label in labels
    ]
    return pd.DataFrame({"ticket": [f"T{number:03}" for number in range(rows)], "text": texts, "topic": labels})


def answers(rng, table):
    """What a model that ran elsewhere might have said, in another order."""
    mistakes = rng.choice([*table["topic"].unique(), "unsure"], len(table))
    said = np.where(rng.random(len(table)) < 0.9, table["topic"], mistakes)
    return pd.DataFrame({"ticket": table["ticket"], "answer": said}).sample(frac=1, random_state=0)


def demand(rng, days=365):
    dates = pd.date_range("2025-01-01", periods=days)
    temperature = (12 - 9 * np.cos(2 * np.pi * np.arange(days) / 365) + rng.normal(0, 3, days)).round(1)
    weekend = (dates.day_of_week >= 5).astype(int)
    sold = (120 + 6 * temperature + 45 * weekend + rng.normal(0, 14, days)).round()
    return pd.DataFrame({"date": dates, "temperature": temperature, "weekend": weekend, "sold": sold.astype(int)})


def reports(rng, rows=400):
    words = {
        "crash": ["crashes", "freezes", "error"],
        "slow": ["slow", "lags", "waits"],
        "layout": ["button", "font", "menu"],
    }
    filler = ["the", "app", "when", "page", "after", "opens", "saving", *(own[0] for own in words.values())]
    tags = [[tag for tag in words if rng.random() < 0.35] for _ in range(rows)]
    texts = [
        " ".join(rng.permutation([*(rng.choice(words[tag]) for tag in own), *rng.choice(filler, 2)])) for own in tags
    ]
    return pd.DataFrame({"text": texts, "tags": list(map("|".join, tags))})


def buildings(rng, rows=200):
    area, glazing, height = rng.uniform([60, 0.1, 2.5], [240, 0.5, 7], (rows, 3)).round(2).T
    heating = 0.1 * area + 3 * height + rng.normal(0, 2, rows)
    cooling = 0.05 * area + 40 * glazing + rng.normal(0, 2, rows)
    return pd.DataFrame(
        {"area": area, "glazing": glazing, "height": height, "heating": heating, "cooling": cooling}
    ).round(2)


def searches(rng, queries=120, results=10):
    match, popularity = rng.random((2, queries * results)).round(3)
    grade = np.digitize(2 * match + popularity + rng.normal(0, 0.4, len(match)), [2, 2.5])
    return pd.DataFrame(
        {"search": np.arange(queries).repeat(results), "match": match, "popularity": popularity, "grade": grade}
    )


def readings(rng, rows=600):
    is_faulty = rng.random(rows) < 0.06
    values = [60, 4, 1.2] + rng.normal(0, [3, 0.3, 0.1], (rows, 3)) * np.where(is_faulty, 4, 1)[:, np.newaxis]
    table = pd.DataFrame(values.round(2), columns=["temperature", "pressure", "vibration"])
    return table.assign(state=np.where(is_faulty, "faulty", "sound"))


def sales(rng):
    """Ten weeks of history, and two more with what a forecaster that ran elsewhere said of them."""
    keys = [pd.date_range("2025-01-06", periods=84), ["north", "south", "east"], ["bread", "milk", "eggs", "tea"]]
    table = pd.MultiIndex.from_product(keys, names=["date", "store", "item"]).to_frame(index=False)
    expected = np.resize(rng.uniform(20, 200, 12), len(table)) * np.where(table["date"].dt.day_of_week >= 5, 1.4, 1)
    table["sold"] = rng.poisson(expected)
    margin = 1.7 * np.sqrt(expected)
    said = table.assign(forecast=expected.round(1), low=(expected - margin).round(), high=(expected + margin).round())
    return {"sales": table[: 70 * 12], "sales_forecasts": said[70 * 12 :]}


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    tables = {"churn": churn(generator), "tickets": tickets(generator), "demand": demand(generator)}
    tables["ticket_answers"] = answers(generator, tables["tickets"])
    tables["churn_this_month"] = churn(generator, 600).drop(columns="churned")
    tables |= {make.__name__: make(generator) for make in (reports, buildings, searches, readings)} | sales(generator)
    for name, table in tables.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)
