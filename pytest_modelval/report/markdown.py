"""Markdown for a pull request comment or a step summary."""

import re

from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.report import phrases
from pytest_modelval.report.run import RunResults
from pytest_modelval.spec.assertion import BASELINE
from pytest_modelval.spec.problems import listing

COMMENT_BYTES = 65_000  # GitHub's limit for a comment is 65,536 characters

_MOST_CHANGES = 100
_LONGEST_MESSAGE = 10_000
_CUT = "\n_Cut short to fit. The JSON and HTML reports hold everything._\n"


def escaped(text: str) -> str:
    """Users' text as text: no markup, no link, no mention and no table cell of its own."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
    # An empty comment parts the characters that GitHub would turn into a mention, an issue, a link or an emoji.
    return re.sub(r"([@#]|:(?=//|\w+:)|www(?=\.))", r"\1<!---->", text)


def render(run: RunResults, most_bytes: int = COMMENT_BYTES) -> bytes:
    """Return the Markdown report, cut to fit `most_bytes`."""
    verdicts = run.verdicts
    overall = phrases.overall(verdicts)
    icon = "" if overall == "skipped" else f"{phrases.ICONS[overall]} "
    blocks = [f"## {icon}Model gates: {phrases.tally(verdicts)}\n"]
    blocks += _comparisons(run)
    blocks += _gate_changes(run)
    blocks += [_failure(verdict) for verdict in phrases.worst_first(verdicts) if verdict.needs_attention]
    for of_file in phrases.by_gate(phrases.worst_first(verdicts)).values():
        for model, own in phrases.by_model(of_file).items():
            blocks += _table(model, own)
        for name, ranked in phrases.rankings(of_file).items():
            write = formatter(*(value for _, value in ranked))
            places = ", ".join(f"{escaped(model)} {write(value)}" for model, value in ranked)
            blocks.append(f"\nRanked on {escaped(name)}: {places}\n")
    if any("±" in phrases.figures(verdict).value for verdict in verdicts):
        blocks.append(f"\n<sub>{phrases.PLUS_MINUS}</sub>\n")
    content = b""
    room = most_bytes - len(_CUT)
    for block in blocks:
        if len(content) + len(encoded := block.encode(errors="replace")) > room:
            return content + _CUT.encode()
        content += encoded
    return content


def _comparisons(run: RunResults) -> list[str]:
    """Misses come first. Within those and the rest, comparisons with the main branch or a baseline lead."""
    compared = [
        one
        for one in phrases.worst_first(run.verdicts)
        if one.reference_name and one.deciding and one.outcome != "error"
    ]
    compared.sort(key=lambda one: (not one.needs_attention, one.reference_name != BASELINE))
    lines = [_row(*_comparison(verdict)) for verdict in compared[:_MOST_CHANGES]]
    if len(compared) > _MOST_CHANGES:
        lines.append(f"\nAnd {len(compared) - _MOST_CHANGES:,} more comparisons, in the JSON and HTML reports.\n")
    return (
        ["\n| Comparison | Measure | Against | Old → new | Change |\n|---|---|---|--:|--:|\n", *lines] if lines else []
    )


def _comparison(verdict: Verdict) -> list[str]:
    part = verdict.deciding
    assert part and part.value is not None and part.reference is not None
    write = formatter(part.reference, part.value)
    return [
        f"{phrases.ICONS[verdict.outcome]} {verdict.id}",
        verdict.subject + (f", at worst {part.name}" if len(verdict.parts) > 1 else f" {part.name}"),
        (verdict.reference_name == BASELINE and verdict.revision) or verdict.reference_name or "",
        f"{write(part.reference)} → {write(part.value)}",
        phrases.with_sign(write)(part.value - part.reference),
    ]


def _row(*cells: str) -> str:
    return f"| {' | '.join(map(escaped, cells))} |\n"


def _gate_changes(run: RunResults) -> list[str]:
    lines = [
        f"- {phrases.ICONS['warned'] + ' ' if change.weakens else ''}{escaped(change.gate)}: {escaped(change.text)}\n"
        for change in run.gate_changes[:_MOST_CHANGES]
    ]
    if len(run.gate_changes) > _MOST_CHANGES:
        lines.append(f"- and {len(run.gate_changes) - _MOST_CHANGES:,} more, in the JSON and HTML reports\n")
    return [f"\n**{escaped(run.changes_title)}**\n\n", *lines] if lines else []


def _failure(verdict: Verdict) -> str:
    body = verdict.message if len(verdict.message) <= _LONGEST_MESSAGE else verdict.message[:_LONGEST_MESSAGE] + "\n…"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return (
        f"\n{phrases.ICONS[verdict.outcome]} **{escaped(verdict.id)}**: {escaped(verdict.headline)}\n"
        f"\n<details><summary>Why</summary>\n\n{fence}text\n{body}\n{fence}\n\n</details>\n"
    )


def _table(model: str, verdicts: list[Verdict]) -> list[str]:
    evidence = phrases.evidence_of(verdicts)
    setting = f"<br>{escaped(phrases.setting(evidence))}" if evidence else ""
    headings, *figures = phrases.table_of_figures(verdicts)
    lines = [
        f"\n**{escaped(model)}**{setting}\n\n"
        + _row("Outcome", "Threshold", *map(str.capitalize, headings), "Notes")
        + f"|---|---|{'--:|' * len(headings)}---|\n"
    ]
    for verdict, own in zip(verdicts, figures, strict=True):
        recorded = listing(
            (f"{change.subject}: {phrases.change_text(change)}" for change in verdict.recorded), 10, "; "
        )
        notes = [recorded, phrases.remark(verdict), verdict.headline if verdict.outcome == "skipped" else ""]
        remarks = "; ".join(filter(None, notes + verdict.changes + verdict.notes))
        lines.append(
            _row(f"{phrases.ICONS[verdict.outcome]} {phrases.outcome_of(verdict)}", verdict.name, *own, remarks)
        )
    notes = [text for _, text in phrases.model_notes(evidence)]
    notes += [phrases.search_line(evidence.search)] if evidence and evidence.search else []
    return lines + [f"\nNote: {escaped(note)}\n" for note in notes]
