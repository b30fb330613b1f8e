"""One verdict in full, as a terminal shows a failure."""

from pytest_modelval.records.job import WHOLE_FIT
from pytest_modelval.records.numbers import formatter, number
from pytest_modelval.records.summary import Confusion, Evidence, Exhibit, SearchReport
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.report import phrases
from pytest_modelval.report.drawing import drawn_rounds
from pytest_modelval.report.text import WIDTH, columns, shortened, width_of, wrapped
from pytest_modelval.spec import space
from pytest_modelval.spec.problems import plural, shown_path

_MOST_ROWS = 15
_HEADING = 16
_WIDEST_CELL = 24
_LONGEST_BAR = 12


def explain(verdict: Verdict, rerun: str = "") -> str:
    """Return a verdict's whole report. `rerun` is the command that repeats it."""
    headline, _, advice = verdict.reason.partition("\n")
    has_parts = len(verdict.parts) > 1
    blocks = [
        _headline(headline),
        [
            line
            for text in advice.splitlines()
            for line in ([_traceback_line(text)] if text.startswith("  ") else wrapped(text))
        ],
        _source(verdict) if verdict.outcome != "skipped" else [],
        _parts(verdict) if has_parts else [],
        drawn_rounds(verdict) if verdict.is_missed and not has_parts else [],
        *map(_exhibit, phrases.exhibits(verdict)),
        *(_evidence(verdict.evidence_of_miss) if verdict.evidence_of_miss else []),
        _facts(verdict, rerun if verdict.needs_attention else ""),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _headline(text: str) -> list[str]:
    """A line that is too long breaks where its first part can still stand alone."""
    lines = wrapped(text, "")
    if len(lines) < 2:
        return lines
    at = text.find(": it ", 0, WIDTH + 4) + 1 or max(lines[0].rfind(": ") + 1, lines[0].rfind(" where "))
    at = at if at > WIDTH // 4 else len(lines[0])
    return [text[:at], *wrapped(text[at:].strip())]


def _facts(verdict: Verdict, rerun: str) -> list[str]:
    facts = phrases.facts(verdict) + phrases.model_notes(verdict.evidence)
    lines = [line for heading, text in facts for line in wrapped(text, heading=heading.ljust(_HEADING))]
    if not rerun:
        return lines
    # The command stays on one line, to be copied.
    one_line = f"  {'rerun':<{_HEADING}}{rerun}"
    return lines + ([one_line] if width_of(one_line) <= WIDTH else ["  rerun", f"    {rerun}"])


def _traceback_line(text: str) -> str:
    """A line of a traceback, which keeps its indent."""
    indent = len(text) - len(text.lstrip()) + 2
    return " " * indent + shortened(text, max(20, WIDTH - indent))


def _source(verdict: Verdict) -> list[str]:
    at = verdict.location
    lines = []
    if at and not at.line:
        lines = wrapped(at.text)
    elif at:
        place = f"  {shown_path(at.file)}:{at.line}"
        text = at.text.strip()
        lines = [f"{place}   {text}"] if width_of(place + text) + 5 <= WIDTH else [place, *wrapped(text, "    ")]
    return lines + wrapped(phrases.setting(verdict.evidence))


def _parts(verdict: Verdict) -> list[str]:
    parts = phrases.parts_worst_first(verdict)
    shown, others = parts[:_MOST_ROWS], parts[_MOST_ROWS:]
    headings, *figures = phrases.table_of_figures(shown)
    rows = [["", "", plural(parts[0].unit), *headings[:-1]]]
    for part, own in zip(shown, figures, strict=True):
        rows.append([part.name or verdict.subject, phrases.outcome_of(part), f"{part.rows:,}", *own[:-1]])
    more = [f"  … and {len(others):,} more: {phrases.tally(others)}"] if others else []
    return columns(rows, "<<" + ">" * len(headings)) + more


def _exhibit(exhibit: Exhibit) -> list[str]:
    if exhibit.bars:
        return _bars(exhibit)
    rows = [
        [first, *(shortened(cell, _WIDEST_CELL) for cell in rest)] for first, *rest in (exhibit.headings, *exhibit.rows)
    ]
    return columns(rows, "<" + ">" * (len(exhibit.headings) - 1))


def _bars(exhibit: Exhibit) -> list[str]:
    first, *headings = exhibit.headings
    rows = [[first, *(cell for heading in headings for cell in (heading, ""))]]
    for (name, *cells), lengths in zip(exhibit.rows, exhibit.bars, strict=True):
        bars = ("█" * round(length * _LONGEST_BAR) for length in lengths)
        rows.append([name, *(cell for pair in zip(cells, bars, strict=True) for cell in pair)])
    return columns(rows, "<" + "><" * len(headings))


def _evidence(evidence: Evidence) -> list[list[str]]:
    blocks = [_confusion(evidence.confusion)] if evidence.confusion else []
    blocks += map(_exhibit, evidence.tables)
    if evidence.residuals:
        write = formatter(evidence.residuals[0].error)
        rows = [
            [residual.place, phrases.signed(write(residual.error), residual.error > 0)]
            for residual in evidence.residuals
        ]
        blocks.append(columns([["largest residuals", "predicted - true"], *rows], "<>"))
    return blocks + ([winners(evidence.search, "  ")] if evidence.search else [])


def _confusion(confusion: Confusion) -> list[str]:
    labels = [*confusion.labels, "(no class)"][: len(confusion.counts[0])]
    if len(labels) <= _MOST_ROWS:
        for most in (16, 8, 5):
            rows = [["truth \\ predicted", *(shortened(label, most) for label in labels), "recall"]]
            for label, counts, recall in zip(labels, confusion.counts, phrases.recalls(confusion), strict=False):
                rows.append([shortened(label, 20), *(f"{count:,}" for count in counts), recall])
            lines = columns(rows, "<" + ">" * (len(labels) + 1))
            if max(map(width_of, lines)) <= WIDTH:
                return lines
    mistakes = phrases.worst_confusions(confusion, 8)
    rows = [[shortened(cell, 30) for cell in row] for row in mistakes.rows]
    return columns([mistakes.headings, *rows], "<<>") if rows else []


def winners(search: SearchReport, indent: str) -> list[str]:
    """Return the lines that show what a search chose."""
    rows = [["round", "inner", "outer", "winner"]]
    for winner in search.winners[:_MOST_ROWS]:
        name = "all" if winner.round == WHOLE_FIT else str(winner.round + 1)
        rows.append([name, number(winner.inner), number(winner.outer), space.describe(winner.params)])
    more = _more_than_shown(len(search.winners), indent)
    return wrapped(phrases.search_line(search), indent) + columns(rows, ">>><", indent, flexible=3) + more


def _more_than_shown(count: int, indent: str) -> list[str]:
    return [f"{indent}… and {count - _MOST_ROWS:,} more"] if count > _MOST_ROWS else []
