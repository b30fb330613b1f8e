"""Wording that all reports share."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_modelval.records.numbers import formatter, number
from pytest_modelval.records.summary import Confusion, Evidence, Exhibit, SearchReport
from pytest_modelval.records.verdict import BaselineChange, Outcome, Part, Verdict
from pytest_modelval.spec.problems import counted, listing

ICONS = {"passed": "✅", "failed": "❌", "error": "⛔", "warned": "⚠️", "skipped": "⏭️", "xfailed": "☑️"}
PLUS_MINUS = "± is the standard deviation over rounds or, where there is one score, its standard error."
USED_SLACK = "used slack"
_PART_ORDER = ("failed", "error", "passed", "ignored")
_ORDER = ("failed", "error", "warned", "xfailed", "passed", "skipped")
_NOTHING_SEEN = (
    "the data, parameters and libraries look the same; a baseline file cannot see code, settings or saved models, "
    "which --modelval-against can"
)


class Figures(NamedTuple):
    """A result's numbers, written for a table."""

    value: str
    limit: str  # under `confidence`, what the margin is taken from
    bound: str
    margin: str


def figures(result: Verdict | Part) -> Figures:
    """Return a result's value, bound and margin as text."""
    if result.value is None or (isinstance(result, Verdict) and result.outcome == "error"):
        return Figures("", "", "", "")
    if result.bound is None or result.margin is None:
        return Figures(number(result.value), "", "", "")
    write = formatter(result.bound, result.value, result.bound + result.margin)
    has_spread = isinstance(result, Verdict) and result.statistic != "std"
    return Figures(
        write(result.value) + (f" ± {write(result.std)}" if has_spread and result.std is not None else ""),
        "" if result.limit is None else write(result.limit),
        f"{result.operator} {write(result.bound)}",
        signed(write(result.margin), result.margin >= 0),
    )


def table_of_figures(results: Sequence[Verdict | Part]) -> list[list[str]]:
    """Return headings and then each result's figures. There is a column of limits only if any has one."""
    rows = [list(Figures._fields), *(list(figures(result)) for result in results)]
    return rows if any(row[1] for row in rows[1:]) else [[value, *rest] for value, _, *rest in rows]


def outcome_of(result: Verdict | Part) -> str:
    """Return a result's outcome in words."""
    return _in_words(result.outcome)


def _in_words(outcome: str) -> str:
    return "not judged" if outcome == "error" else outcome


def remark(verdict: Verdict) -> str:
    """What the figures beside it would otherwise hide."""
    if verdict.outcome == "passed" and any(part.used_slack for part in verdict.parts):
        return USED_SLACK
    if verdict.outcome == "error" or verdict.margin is None:
        return ""
    if verdict.confidence:
        return f"at {verdict.confidence * 100:g}%"
    return f"worst of {len(verdict.parts):,}" if len(verdict.parts) > 1 else "nearer end" * verdict.is_range


def setting(evidence: Evidence | None) -> str:
    """What was fitted, how, and on what."""
    if evidence is None or evidence.design is None:
        return ""
    design = evidence.design
    size = counted(design.rows, "row") + (f" × {counted(design.features, 'feature')}" if design.features else "")
    return f"{evidence.estimator}, {design.description}, seed {design.seed}, {size}"


def tally(results: Iterable[Verdict | Part]) -> str:
    """Return how many results had each outcome, in words."""
    counts = Counter[str](result.outcome for result in results)
    ordered = (outcome for outcome in (*_ORDER, "ignored") if outcome in counts)
    return ", ".join(f"{counts[outcome]:,} {_in_words(outcome)}" for outcome in ordered) or "no thresholds ran"


def overall(verdicts: list[Verdict]) -> Outcome:
    """Return the outcome that stands for a whole run."""
    if any(verdict.is_red for verdict in verdicts):
        return "failed"
    if any(verdict.outcome == "warned" for verdict in verdicts):
        return "warned"
    return "passed" if any(verdicts) else "skipped"


def worst_first(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Return verdicts with those that need attention first."""
    return sorted(verdicts, key=lambda verdict: _ORDER.index(verdict.outcome))


def parts_worst_first(verdict: Verdict) -> list[Part]:
    """Return a verdict's parts: those that need attention first, and then by their margins."""
    return sorted(verdict.parts, key=lambda part: (_PART_ORDER.index(part.outcome), part.margin or 0.0))


def nearest_to_failing(verdicts: Iterable[Verdict]) -> list[tuple[Verdict, float]]:
    """Return the passes that have a standard error, each with its margin in those, the narrowest first."""
    found = []
    for verdict in filter(None, verdicts):
        distances = [
            part.margin / part.standard_error
            for part in verdict.parts
            if part.margin is not None and part.standard_error
        ]
        if distances:
            found.append((verdict, min(distances)))
    return sorted(found, key=lambda entry: entry[1])


def by_gate(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    """Return the verdicts of each gate file, or of each of its cases."""
    return _grouped(verdicts, lambda verdict: verdict.gate_id)


def by_model(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    """Return the verdicts of each model, by its id."""
    return _grouped(verdicts, lambda verdict: verdict.model_id)


def _grouped(verdicts: Iterable[Verdict], key: Callable[[Verdict], str]) -> dict[str, list[Verdict]]:
    groups: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        groups.setdefault(key(verdict), []).append(verdict)
    return groups


def evidence_of(verdicts: Iterable[Verdict]) -> Evidence | None:
    """Return the evidence that one model's verdicts share."""
    return next((verdict.evidence for verdict in verdicts if verdict.evidence), None)


def rankings(verdicts: list[Verdict]) -> dict[str, list[tuple[str, float]]]:
    """For each threshold of a file with several models: the models and their values, best first."""
    ranked = {}
    for name, alike in _grouped(verdicts, lambda verdict: verdict.name).items():
        values = {verdict.model: verdict.value for verdict in alike if verdict.model and verdict.value is not None}
        first = alike[0]
        if (
            values
            and len(first.parts) == 1
            and first.reference_name not in (None, "baseline", "train", "clean")
            and first.parts[0].reference is not None
        ):
            values.setdefault(first.reference_name or "", first.parts[0].reference)
        if len(values) > 1 and not first.is_range:  # within a range, neither way is better
            ranked[name] = sorted(values.items(), key=lambda entry: entry[1], reverse=first.operator.startswith(">"))
    return ranked


def change_text(change: BaselineChange) -> str:
    """Return a recorded value's change, as in `0.91 → 0.93`."""
    write = formatter(change.new, change.new if change.old is None else change.old)
    old = "none" if change.old is None else write(change.old)
    text = f"{old} → {write(change.new)}"
    return f"{text}  (worse)" if change.worse else text


def signed(text: str, is_positive: bool) -> str:
    """Return a written number, with a plus sign if it is positive."""
    return f"+{text}" if is_positive else text


def with_sign(write: Callable[[float], str]) -> Callable[[float], str]:
    """Return a way to write changes."""
    return lambda change: signed(write(change), change > 0 and write(change) != write(0.0))


class Change(NamedTuple):
    """A comparison over rounds, as differences from the reference."""

    differences: list[float]
    value: float
    bound: float | None  # if it is a bound on their mean
    interval: tuple[float, float] | None


def change_in_rounds(verdict: Verdict) -> Change | None:
    """Return a verdict's figures less its reference's, if both have scores for the same rounds."""
    part = verdict.deciding
    if not (part and part.differences) or part.reference is None or part.value is None or part.bound is None:
        return None
    if verdict.statistic != "mean":
        return Change(part.differences, statistics.fmean(part.differences), None, None)
    old = part.reference
    interval = part.interval and (part.interval[0] - old, part.interval[1] - old)
    return Change(part.differences, part.value - old, part.bound - old, interval)


def exhibits(verdict: Verdict) -> Iterator[Exhibit]:
    """Yield the tables that a verdict's measure offers."""
    exhibit = verdict.exhibit
    while exhibit:
        yield exhibit
        exhibit = exhibit.detail


def recalls(confusion: Confusion) -> list[str]:
    """Return each class's recall as text."""
    return [f"{row[index] / sum(row):.3f}" if sum(row) else "" for index, row in enumerate(confusion.counts)]


def search_line(search: SearchReport) -> str:
    """Return one line on a search's size and scores."""
    inner = sum(winner.inner for winner in search.winners) / len(search.winners)
    outer = "" if search.outer is None else f", {number(search.outer)} outer (on held-out rows)"
    candidates = counted(search.candidates, "candidate")
    return f"{search.strategy} search of {candidates}: {search.metric} {number(inner)} inner{outer}"


def facts(verdict: Verdict, with_details: bool = True) -> list[tuple[str, str]]:
    """The headed lines that explain a verdict."""
    own = verdict.deciding.facts if verdict.deciding else []
    lines = [(fact.heading, fact.text) for fact in own if with_details or not fact.is_detail]
    has_history = verdict.revision or verdict.reference_name == "baseline"
    if has_history and (verdict.changes or (verdict.is_missed and verdict.deciding)):
        name = verdict.reference_name or "reference"
        unseen = "no change to the model's own table was found" if verdict.revision else _NOTHING_SEEN
        if verdict.revision and verdict.is_missed:
            lines.append((name, f"the model of {verdict.revision}, on the same splits"))
        lines.append((f"since {name}", listing(verdict.changes, 10, "; ") or unseen))
    if evidence := verdict.evidence_of_miss:
        for lost in verdict.lost:
            write = formatter(lost.old, lost.new)
            text = f"{lost.condition}: {write(lost.old)} → {write(lost.new)} on {lost.rows:,} rows"
            lines.append(("lost most" if lost is verdict.lost[0] else "", text))
        if weak := verdict.weakest:
            lines.append(("weakest slice", f"{weak.condition}: {number(weak.value)} on {weak.rows:,} rows"))
        for column in evidence.drifted:
            text = f"{column.name}: psi {number(column.psi)} {column.remark}".rstrip()
            lines.append(("drifted most" if column is evidence.drifted[0] else "", text))
        if verdict.newly_wrong:
            lines.append(("newly wrong", verdict.newly_wrong))
        if evidence.misses:
            lines.append(("surest misses" if evidence.misses_ranked else "first misses", evidence.misses))
        lines += extent(evidence)
    return lines + [("note", note) for note in verdict.notes]


def extent(evidence: Evidence) -> list[tuple[str, str]]:
    """Return a headed line if a model's tables and plots rest on only some of its rounds."""
    if not (evidence.explained_rounds and evidence.design):
        return []
    return [("rows shown", f"from the first {evidence.explained_rounds:,} of {evidence.design.rounds:,} rounds")]


def worst_confusions(confusion: Confusion, most: int) -> Exhibit:
    """Return the commonest mistakes, for a matrix that is too large to show."""
    labels = [*confusion.labels, "(no class)"]
    cells = ((count, truth, said) for truth, row in enumerate(confusion.counts) for said, count in enumerate(row))
    mistakes = sorted((cell for cell in cells if cell[0] and cell[1] != cell[2]), key=lambda cell: -cell[0])
    rows = [[labels[truth], labels[said], f"{count:,}"] for count, truth, said in mistakes[:most]]
    return Exhibit(["truth", "most confused with", "rows"], rows)


def model_notes(evidence: Evidence | None) -> list[tuple[str, str]]:
    """Return the headed lines that are about a model and not one threshold."""
    if evidence is None:
        return []
    lines = [("note", note) for note in evidence.notes]
    if evidence.search and evidence.search.failures:
        failures = evidence.search.failures
        lines.append(("search", f"{counted(len(failures), 'candidate')} failed: {listing(failures, 2, '; ')}"))
    return lines
