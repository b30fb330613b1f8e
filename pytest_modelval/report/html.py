"""One self-contained page, which opens with what needs attention."""

import base64
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import jinja2

from pytest_modelval.records.numbers import formatter, number
from pytest_modelval.report import phrases, plots
from pytest_modelval.report.run import RunResults
from pytest_modelval.spec import space
from pytest_modelval.spec.problems import counted, shown_path

_TEMPLATES = Path(__file__).with_name("templates")


def create_template_environment() -> jinja2.Environment:
    """Return the environment of the HTML templates, which escapes all text."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(run: RunResults) -> bytes:
    """Return the HTML report."""
    environment = create_template_environment()
    ordered = phrases.worst_first(run.verdicts)
    gates = phrases.by_gate(ordered)
    environment.globals |= {"phrases": phrases, "plots": plots, "formatter": formatter, "counted": counted}
    environment.filters |= {"number": number, "params": space.describe, "path": shown_path, "count": "{:,}".format}
    script = (_TEMPLATES / "report.js").read_text("utf-8")
    page = environment.get_template("report.html").render(
        run=run,
        verdicts=ordered,
        failures=[verdict for verdict in ordered if verdict.needs_attention],
        gates=gates,
        check_anchors=_anchors("check", (verdict.id for verdict in run.verdicts)),
        gate_anchors=_anchors("gate", gates),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode(errors="replace")


def _anchors(kind: str, names: Iterable[str]) -> dict[str, str]:
    """Each is made from its name alone, so that a link holds for the next run's report too."""
    anchors = {}
    for name in names:
        words = "-".join(re.findall(r"[A-Za-z0-9_]+", name.replace(".modelval.toml", "")))[-60:]
        anchors[name] = f"{kind}-{words}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"
    return anchors
