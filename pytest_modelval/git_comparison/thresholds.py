"""How a gate's thresholds differ from those that it had in a revision."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from pytest_modelval.git_comparison.gates import best_pairs, model_tables, read_long_thresholds
from pytest_modelval.spec.assertion import Assertion
from pytest_modelval.spec.catalogue import with_custom
from pytest_modelval.spec.document import Document
from pytest_modelval.spec.shapes import Findings, convert
from pytest_modelval.spec.tables import CustomMetric, LongThreshold
from pytest_modelval.spec.thresholds import read_threshold


@dataclass(frozen=True)
class Written:
    """One threshold, as far as it can be read without the metrics that a hook declares."""

    entry: LongThreshold
    assertion: Assertion | None

    @property
    def text(self) -> str:
        return str(self.entry.assertion)

    @property
    def meaning(self) -> object:
        return self.assertion or self.text


def written_thresholds(document: Document) -> dict[str, Written]:
    """Return a document's thresholds by name, leaving out any that is malformed."""
    findings = Findings(document)
    custom = convert(document.content.get("metrics", {}), dict[str, CustomMetric], ("metrics",), findings)
    metrics = with_custom(custom or {})
    tables = document.content.get("perturbations")
    perturbations = list(tables) if isinstance(tables, dict) else []
    written = {}
    for name, entry in read_long_thresholds(document).items():
        threshold = read_threshold(name, entry, metrics, list(model_tables(document)), perturbations, findings)
        written[name] = Written(entry, threshold.assertion if threshold else None)
    return written


def threshold_changes(now: Document, then: Document) -> Iterator[tuple[str | None, str, bool]]:
    """Yield each change: the threshold's name today, a sentence, and whether it may weaken the gate."""
    today = written_thresholds(now)
    earlier = written_thresholds(then)
    new = [name for name in today if name not in earlier]
    gone = [name for name in earlier if name not in today]

    def is_renamed(name: str, old_name: str) -> float:
        return today[name].assertion is not None and today[name].assertion == earlier[old_name].assertion

    renamed = best_pairs(new, gone, is_renamed, least=1)
    for name in gone:
        if name not in renamed.values():
            yield None, f"`{name}` removed; it was {earlier[name].text}", True
    for name, threshold in today.items():
        old = earlier.get(renamed.get(name, name))
        accept = threshold.entry.accept
        if accept and accept != (old and old.entry.accept):
            accepted = "an undecided comparison" if accept.drop is None else f"a drop of up to {accept.drop:g}"
            yield name, f"`{name}` accepts {accepted}: {' '.join(accept.reason.split())}", True
        if old is None:
            yield name, f"`{name}` added: {threshold.text}", False
            continue
        if name in renamed:
            yield name, f"`{renamed[name]}` renamed to `{name}`", False
        if threshold.meaning != old.meaning:
            verb = _verb(threshold.assertion, old.assertion)
            yield name, f"`{name}` {verb}: {old.text} → {threshold.text}", verb != "tightened"
        yield from ((name, f"`{name}` {text}", weakens) for text, weakens in _of_long_form(threshold.entry, old.entry))


def _of_long_form(now: LongThreshold, then: LongThreshold) -> Iterator[tuple[str, bool]]:
    for key in ("skip", "xfail", "warn"):
        is_set, was_set = (getattr(entry, key) not in (None, False) for entry in (now, then))
        if is_set != was_set:
            yield (f"excused with `{key}`" if is_set else f"no longer has `{key}`"), is_set
    for key in ("min_slice", "marks"):  # a mark can deselect it
        if getattr(now, key) != getattr(then, key):
            yield f"{key}: {shown(getattr(then, key))} → {shown(getattr(now, key))}", True


def shown(value: object) -> str:
    """Return a key's value as a list of changes writes it."""
    return "unset" if value is None or value == [] else msgspec.json.encode(value).decode()


def _verb(now: Assertion | None, then: Assertion | None) -> str:
    """Only bounds on the same thing, in the same units, can be told apart as looser or tighter."""
    if now is None or then is None or _unbounded(now) != _unbounded(then):
        return "changed"
    ends = [{end.at_least: end for end in assertion.ends} for assertion in (now, then)]
    steps = {_sign((now.confidence or 0) - (then.confidence or 0))}
    for at_least in (True, False):
        steps |= _steps(ends[0].get(at_least), ends[1].get(at_least))
    verbs = {frozenset({1}): "tightened", frozenset({-1}): "loosened"}
    return verbs.get(frozenset(steps - {0}), "changed")


def _unbounded(assertion: Assertion) -> Assertion:
    return replace(assertion, operator="", base=assertion.reference or 0.0, amounts=(), confidence=None, upper_end=None)


def _steps(now: Assertion | None, then: Assertion | None) -> set[int]:
    """For each way in which one end has moved, +1 if it asks for more and -1 if for less."""
    if now is None or then is None:
        return {(now is not None) - (then is not None)}
    demands = [_demands(end) for end in (now, then)]
    steps = {_sign(demands[0].get(unit, 0) - demands[1].get(unit, 0)) for unit in demands[0] | demands[1]}
    return steps if steps != {0} else {len(then.operator) - len(now.operator)}


def _demands(end: Assertion) -> dict[str, float]:
    """How much an end asks for, in each unit that its bound is made of."""
    better = 1 if end.at_least else -1
    base = 0.0 if isinstance(end.base, str) else end.base
    demands = {"number": better * base}
    for amount in end.amounts:
        is_fixed = amount.unit == "number" or (amount.unit == "%" and end.reference is None)
        unit = "number" if is_fixed else amount.unit
        size = amount.fixed(base) if is_fixed else amount.size
        demands[unit] = demands.get(unit, 0.0) + better * amount.direction(end.at_least) * size
    return demands


def _sign(value: float) -> int:
    return (value > 0) - (value < 0)
