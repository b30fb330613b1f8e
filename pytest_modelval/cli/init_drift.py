"""The thresholds on drift that `modelval init --test` writes."""

import json
import re
from collections.abc import Callable, Iterator

from pytest_modelval.records.numbers import number
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.spec.assertion import MeasureName
from pytest_modelval.spec.problems import GateError

# Runs some assertions on the draft, and gives their verdicts by name.
Measuring = Callable[[dict[str, str]], dict[str, Verdict]]

# Bounds set from today's rows would accept whatever drift those already have.
_USUAL = {
    "no_new_gaps": "missing[*] <= train + 0.02",
    "no_new_values": "unseen[*] <= 0.05",
    "columns_hold": "psi[*] <= 0.2",
    "rows_hold": "drift_auc <= 0.65",
    "predictions_hold": "prediction_psi <= 0.2",
}


def has_labels(target: str, measure: Measuring) -> bool:
    """Tell whether every test row has a target."""
    return bool(measure({"labels": f"{MeasureName('missing', label=target)} <= 0"})["labels"])


def drift_thresholds(measure: Measuring, document: str | None) -> list[str]:
    """Return the lines of the usual thresholds. One that cannot be judged is a comment that says why."""
    verdicts = measure(_USUAL)
    if all(verdict.outcome == "error" and not verdict.parts for verdict in verdicts.values()):
        raise GateError(next(iter(verdicts.values())).reason)
    left_out = {f"[{document}]"} if document else set()  # every sentence is unseen, which says nothing
    lines = ["# The test rows must be like the training rows. These are the usual bounds."]
    for name, text in _USUAL.items():
        lines += _lines(name, text, verdicts[name], set() if text.startswith("missing") else left_out)
    return lines


def _lines(name: str, text: str, verdict: Verdict, left_out: set[str]) -> Iterator[str]:
    judged = [part for part in verdict.parts if part.outcome != "error" and part.name not in left_out]
    if judged and len(judged) == len(verdict.parts):
        worst = verdict.deciding.name if verdict.deciding else ""
        yield _line(name, text, verdict.outcome, verdict.value, worst)
        return
    for part in judged:  # `[*]` would take in the columns that cannot be judged
        measure = MeasureName(text.partition("[")[0], label=part.name[1:-1])
        yield _line(f"{name} {part.name[1:-1]}", f"{measure} {text.partition(' ')[2]}", part.outcome, part.value)
    if verdict.outcome == "error":
        yield _comment(verdict.headline)
        yield _comment(f"{name} = {json.dumps(text)}")


def _line(name: str, text: str, outcome: str, value: float | None, where: str = "") -> str:
    key = name if name.isidentifier() and name.isascii() else json.dumps(name.replace("::", ":"), ensure_ascii=False)
    remark = f"{'measured' if outcome == 'passed' else 'FAILS today, at'} {number(value)} {where}"
    return f"{key} = {json.dumps(text, ensure_ascii=False)}  {_comment(remark)}"


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text).strip()
