"""A cross-validation report for people who review in a spreadsheet."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import xlsxwriter

from pytest_modelval.records.verdict import Part, Verdict
from pytest_modelval.report import phrases
from pytest_modelval.report.run import RunResults
from pytest_modelval.spec import space

_MOST_ROWS = 1_048_575
_LONGEST_CELL = 32_767
_COLOURS = {"passed": "#1a7f37", "failed": "#cf222e", "error": "#9a6700", "warned": "#9a6700"}

Cells = Sequence[object]


def render(run: RunResults) -> bytes:
    """Return the workbook."""
    verdicts = run.verdicts
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _sheet(
            book,
            "Thresholds",
            "File|Model|Threshold|Outcome|Measure|Value|Std|Operator|Bound|Margin|Message|Confidence limit|Notes",
            _thresholds(verdicts),
        )
        _sheet(
            book,
            "Tested",
            "File|Model|Estimator|Parameters|Validation|Seed|Rounds|Rows|Features|Versions|Notes",
            _tested(verdicts),
        )
        _sheet(
            book, "Measures", "File|Model|Measure|Part|Mean|Deviation|Kind of deviation|Folds|Rows", _measures(verdicts)
        )
        _sheet(book, "Folds", "File|Model|Fold|Fold size|Measure|Part|Value", _folds(verdicts))
        _sheet(book, "Search", "File|Model|Fold|Metric|Inner|Outer|Winner", _search(verdicts), optional=True)
        changes = ((one.gate, one.text, "yes" if one.weakens else "no") for one in run.gate_changes)
        _sheet(book, "Gate changes", "Gate|Change|May weaken it", changes, optional=True)
    return content.getvalue()


def _sheet(book: Any, name: str, heading: str, rows: Iterator[Cells], optional: bool = False) -> None:
    body = list(rows)
    titles = heading.split("|")
    if optional and not body:
        return
    if len(body) > _MOST_ROWS:
        body[_MOST_ROWS - 1 :] = [[f"{len(body) - _MOST_ROWS + 1:,} more rows do not fit on a sheet"]]
    sheet = book.add_worksheet(name)
    decimals = book.add_format({"num_format": "0.0000"})
    colours = {outcome: book.add_format({"font_color": colour, "bold": True}) for outcome, colour in _COLOURS.items()}
    sheet.write_row(0, 0, titles, book.add_format({"bold": True, "bottom": 1, "bg_color": "#f0f2f5"}))
    widths = [len(title) + 4 for title in titles]
    for number, row in enumerate(body, 1):
        for index, cell in enumerate(row):
            # Each cell is written by its type: `write` would take "=1+1" for a formula.
            if isinstance(cell, str):
                sheet.write_string(
                    number, index, cell[:_LONGEST_CELL], colours.get(cell) if titles[index] == "Outcome" else None
                )
            elif cell is not None:
                sheet.write_number(number, index, cell, decimals if isinstance(cell, float) else None)
            widths[index] = max(widths[index], min(70, len(cell) + 2) if isinstance(cell, str) else 11)
    for index, width in enumerate(widths):
        sheet.set_column(index, index, width)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(body), len(titles) - 1)


def _owner(verdict: Verdict) -> tuple[str, str]:
    return verdict.gate_id, verdict.model or (verdict.evidence.estimator if verdict.evidence else "")


def _thresholds(verdicts: list[Verdict]) -> Iterator[Cells]:
    for one in phrases.worst_first(verdicts):
        yield (
            *_owner(one),
            one.name,
            one.outcome,
            one.subject,
            one.value,
            one.std,
            one.operator,
            one.bound,
            one.margin,
            one.headline,
            one.limit,
            "; ".join([*one.changes, *one.notes]),
        )


def _tested(verdicts: list[Verdict]) -> Iterator[Cells]:
    for own in phrases.by_model(verdicts).values():
        if (evidence := phrases.evidence_of(own)) and (design := evidence.design):
            versions = ", ".join(f"{name} {version}" for name, version in evidence.versions.items())
            notes = "; ".join(text for _, text in phrases.model_notes(evidence))
            sizes = design.seed, design.rounds, design.rows, design.features
            yield (
                *_owner(own[0]),
                evidence.estimator,
                space.describe(evidence.params),
                design.description,
                *sizes,
                versions,
                notes,
            )


def _distinct_parts(verdicts: list[Verdict]) -> Iterator[tuple[Verdict, Part]]:
    """Each measure once, however many thresholds are on it."""
    seen = set()
    for verdict in verdicts:
        for part in verdict.parts:
            key = verdict.model_id, verdict.measure, part.name
            if part.mean is not None and key not in seen:
                seen.add(key)
                yield verdict, part


def _measures(verdicts: list[Verdict]) -> Iterator[Cells]:
    for verdict, part in _distinct_parts(verdicts):
        kind = "standard error" if part.std_is_standard_error else "over folds"
        if part.std is None:
            kind = ""
        yield (
            *_owner(verdict),
            verdict.measure,
            part.name,
            part.mean,
            part.std,
            kind,
            len(part.rounds) or 1,
            part.rows,
        )


def _folds(verdicts: list[Verdict]) -> Iterator[Cells]:
    for verdict, part in _distinct_parts(verdicts):
        sizes = verdict.evidence.round_sizes if verdict.evidence else []
        for index, value in enumerate(part.rounds):
            yield (*_owner(verdict), index + 1, sizes[index] if sizes else None, verdict.measure, part.name, value)
        if not part.rounds:
            yield (
                *_owner(verdict),
                1 if len(sizes) == 1 else "pooled",
                part.rows,
                verdict.measure,
                part.name,
                part.mean,
            )


def _search(verdicts: list[Verdict]) -> Iterator[Cells]:
    for own in phrases.by_model(verdicts).values():
        if (evidence := phrases.evidence_of(own)) and (search := evidence.search):
            for winner in search.winners:
                yield (
                    *_owner(own[0]),
                    winner.round + 1 or "all rows",
                    search.metric,
                    winner.inner,
                    winner.outer,
                    space.describe(winner.params),
                )
