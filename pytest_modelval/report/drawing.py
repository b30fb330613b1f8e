"""A threshold's rounds, drawn in text: their scores or, against a reference, their differences."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.report import phrases
from pytest_modelval.report.text import columns, shortened

_MOST_DOTS = 15
_BINS = 10


@dataclass(frozen=True)
class _Series:
    """One number for each round, with the rules that are drawn across them."""

    noun: str
    title: str
    values: list[float]
    bound: float | None
    write: Callable[[float], str]
    is_change: bool = False  # so zero is drawn too


def drawn_rounds(verdict: Verdict) -> list[str]:
    """Return the lines that show a verdict's rounds against its bound."""
    part = verdict.deciding
    if part is None or part.bound is None or len(part.rounds) < 2:
        return []
    design = verdict.evidence.design if verdict.evidence else None
    noun = design.facts.round_noun if design else "round"
    write = formatter(max(part.rounds), min(part.rounds))
    if change := phrases.change_in_rounds(verdict):
        series = _Series(noun, "change", change.differences, change.bound, phrases.with_sign(write), is_change=True)
        scores = [[shortened(verdict.reference_name or "", 10), "now"]]
        scores += [[write(old), write(new)] for old, new in zip(part.reference_rounds, part.rounds, strict=True)]
        return _dots(series, scores, width=32) if len(part.rounds) <= _MOST_DOTS else _histogram(series)
    # The bound on a deviation is not on the rounds' own scale.
    bound = None if verdict.statistic == "std" else part.bound
    series = _Series(noun, shortened(verdict.measure, 22), part.rounds, bound, write)
    if len(part.rounds) > _MOST_DOTS:
        return _histogram(series)
    return _dots(series, [[] for _ in range(len(part.rounds) + 1)], width=40)


def _dots(series: _Series, more_cells: list[list[str]], width: int) -> list[str]:
    """`more_cells` has a heading and then a row for each round, to stand before its value."""
    write = series.write
    rules = {"│": 0.0} if series.is_change else {}
    rules |= {} if series.bound is None else {"┆": series.bound}
    low = min(*series.values, *rules.values())
    high = max(*series.values, *rules.values())

    def place(value: float) -> int:
        return round((value - low) / (high - low) * (width - 1)) if high > low else width // 2

    def line(*texts: tuple[int, str]) -> str:
        """Later texts win, and one that would touch another is left out."""
        cells = [" "] * (width + 12)
        for start, text in reversed(texts):
            if len(text) == 1 and cells[start] != " ":
                continue
            if len(text) == 1 or not "".join(cells[max(0, start - 1) : start + len(text) + 1]).strip():
                cells[start : start + len(text)] = text
        return "".join(cells).rstrip()

    ends = [(0, write(low)), (width - len(write(high)), write(high))]
    labels = []
    for symbol, value in rules.items():
        text = "0" if series.is_change and not value else write(value)
        # The lower of two rules has its label on its left, out of the other's way.
        is_on_left = value < max(rules.values()) and place(value) >= len(text)
        labels.append((place(value) - len(text), text + symbol) if is_on_left else (place(value), symbol + text))
    marks = [(place(value), symbol) for symbol, value in rules.items()]
    rows = [[series.noun, *more_cells[0], series.title, line(*ends, *labels)]]
    for number, value in enumerate(series.values, 1):
        rows.append([str(number), *more_cells[number], write(value), line(*marks, (place(value), "●"))])
    return columns(rows, ">" * (len(rows[0]) - 1) + "<", flexible=1)


def _histogram(series: _Series) -> list[str]:
    rounds = series.values
    bound = series.bound
    write = series.write
    low = min(rounds)
    high = max(rounds)
    step = (high - low) / _BINS or 1.0
    # One edge falls on the bound, so that no bar has rounds from both sides of it.
    origin = bound if bound is not None and low <= bound <= high else low
    counts: dict[int, int] = {}
    for value in rounds:
        index = int((value - origin) / step + 1e-9 + 2 * _BINS) - 2 * _BINS
        counts[index] = counts.get(index, 0) + 1
    rows = []
    for index in range(min(counts), max(counts) + 1):
        count = counts.get(index, 0)
        start = origin + index * step
        bar = "█" * -(-count * 30 // max(counts.values()))
        rows.append(
            (start, 1, [f"{write(start)} to {write(start + step)}" if high > low else write(low), f"{count:,}", bar])
        )
    if bound is not None:
        rows.append((bound, 0, [f"bound {write(bound)}", "", "-" * 30]))
    return columns([[series.title, f"{series.noun}s", ""], *(row for *_, row in sorted(rows))], ">><")
