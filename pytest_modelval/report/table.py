"""The table at the end of a run."""

from collections.abc import Iterator

from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.report import phrases
from pytest_modelval.report.explanation import winners
from pytest_modelval.report.run import RunResults
from pytest_modelval.report.text import columns, wrapped

_MOST_CHANGES = 20


def summary_lines(run: RunResults, is_verbose: bool = False) -> Iterator[tuple[str, str]]:
    """Each line with its tone: an outcome, "heading" or "". Intervals and searches are for `is_verbose`."""
    for file, of_file in phrases.by_gate(run.verdicts).items():
        for model, own in phrases.by_model(of_file).items():
            is_cached = any(verdict.cached for verdict in own)
            yield f"{model} (cached)" if is_cached else model, "heading"
            yield from _model_lines(own, is_verbose)
        for name, ranked in phrases.rankings(of_file).items():
            write = formatter(*(value for _, value in ranked))
            yield f"{file} ranked on {name}", "heading"
            rows = [[f"{place}.", model, write(value)] for place, (model, value) in enumerate(ranked, 1)]
            yield from ((line, "") for line in columns(rows, "><>", flexible=1))
    if run.gate_changes:
        yield run.changes_title, "heading"
    for change in run.gate_changes:
        lines = wrapped(f"{change.gate}: {change.text}", heading="! " if change.weakens else "  ")
        yield from ((line, "warned" if change.weakens else "") for line in lines)


def _model_lines(verdicts: list[Verdict], is_verbose: bool) -> Iterator[tuple[str, str]]:
    evidence = phrases.evidence_of(verdicts)
    yield from ((line, "") for line in wrapped(phrases.setting(evidence)))
    headings, *figures = phrases.table_of_figures(verdicts)
    rows = [["", "", *headings, ""]]
    rows += [[one.outcome, one.name, *own, phrases.remark(one)] for one, own in zip(verdicts, figures, strict=True)]
    alignments = "<<" + ">" * len(headings) + "<"
    header, *lines = columns(rows, alignments, flexible=1)
    if not all(verdict.name in line for verdict, line in zip(verdicts, lines, strict=True)):  # names matter more
        rows = [[*row[:-1], phrases.USED_SLACK * (row[-1] == phrases.USED_SLACK)] for row in rows]
        header, *lines = columns(rows, alignments, flexible=1)
    if any(map(any, figures)):
        yield header, ""
    for verdict, line in zip(verdicts, lines, strict=True):
        yield line, verdict.outcome
        for text, tone in _remarks(verdict, is_verbose):
            yield from ((line, tone) for line in wrapped(text, " " * 6))
    if evidence and evidence.search and is_verbose:
        yield from ((line, "") for line in winners(evidence.search, "  "))
    notes = [("note", note) for one in verdicts if not (is_verbose or one.is_red) for note in one.notes]
    for heading, text in dict.fromkeys([*notes, *phrases.model_notes(evidence)]):
        yield from ((line, "") for line in wrapped(f"{heading}: {text}"))


def _remarks(verdict: Verdict, is_verbose: bool) -> Iterator[tuple[str, str]]:
    # pytest has no section that explains these.
    if verdict.outcome == "warned" or (verdict.outcome == "skipped" and verdict.revision):
        yield verdict.headline, verdict.outcome
    for change in sorted(verdict.recorded, key=lambda change: not change.worse)[:_MOST_CHANGES]:
        yield f"recorded {change.subject}: {phrases.change_text(change)}", "failed" if change.worse else ""
    if len(verdict.recorded) > _MOST_CHANGES:
        yield f"and {len(verdict.recorded) - _MOST_CHANGES:,} more, in the baseline file", ""
    if verdict.outcome == "warned" or (verdict.outcome == "passed" and is_verbose):
        for heading, text in phrases.facts(verdict, with_details=False):
            if is_verbose or heading != "note":
                yield f"{heading}: {text}" if heading else text, ""
