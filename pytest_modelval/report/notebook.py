"""Results as an HTML fragment, which a notebook shows in place of their text."""

from html import escape

from pytest_modelval.records.verdict import Verdict
from pytest_modelval.report import phrases

_LEFT = ' style="text-align: left"'


def render(verdicts: list[Verdict]) -> str:
    """Return a table for each model, and then the explanation of each verdict that needs attention."""
    blocks = [f"<p><strong>{escape(phrases.tally(verdicts))}</strong></p>"]
    for own in phrases.by_model(verdicts).values():
        name = "::".join(filter(None, [own[0].case, own[0].model]))
        caption = ": ".join(filter(None, [name, phrases.setting(phrases.evidence_of(own))]))
        headings, *figures = phrases.table_of_figures(own)
        rows = [
            _row("th", ("Outcome", "Threshold", *map(str.capitalize, headings))),
            *map(_verdict_row, own, figures, strict=True),
        ]
        blocks.append(f"<table><caption{_LEFT}>{escape(caption)}</caption>{''.join(rows)}</table>")
        blocks += [f"<p>{escape(text)}</p>" for _, text in phrases.model_notes(phrases.evidence_of(own))]
    for verdict in phrases.worst_first(verdicts):
        if verdict.needs_attention:
            summary = escape(f"{verdict.id}: {verdict.headline}")
            blocks.append(f"<details open><summary>{summary}</summary><pre>{escape(verdict.message)}</pre></details>")
    # Jupyter would take text between dollar signs for mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(blocks) + "</div>"


def _verdict_row(verdict: Verdict, figures: list[str]) -> str:
    return _row("td", (f"{phrases.ICONS[verdict.outcome]} {phrases.outcome_of(verdict)}", verdict.name, *figures))


def _row(tag: str, cells: tuple[str, ...]) -> str:
    tagged = (f"<{tag}{_LEFT if index < 2 else ''}>{escape(cell)}</{tag}>" for index, cell in enumerate(cells))
    return f"<tr>{''.join(tagged)}</tr>"
