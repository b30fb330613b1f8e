"""A file's `[cases]`: the same gate, run once for each of several tables."""

from pytest_modelval.spec import limits, rules
from pytest_modelval.spec.document import Document
from pytest_modelval.spec.problems import MalformedGate, Problem, listing
from pytest_modelval.spec.shapes import Findings

_ONLY_AT_THE_TOP = ("cases", "extends")


def documents_by_case(document: Document) -> dict[str | None, Document]:
    """Return the document of each case, or the file's own under None if it has no cases."""
    cases = document.content.get("cases")
    if cases is None:
        _check_test_count(document, [{}])
        return {None: document}
    findings = Findings(document)
    if not isinstance(cases, dict) or not cases:
        findings.at_key(("cases",), "`cases` holds a table for each case", "add one, such as [cases.de]")
    elif len(cases) > limits.CASES:
        findings.at_key(("cases",), f"a file may have at most {limits.CASES:,} cases")
    else:
        _check_each(cases, findings)
    if findings.problems:
        raise MalformedGate(findings.problems)
    _check_test_count(document, list(cases.values()))
    return {name: document.under_case(name) for name in cases}


def _check_test_count(document: Document, cases: list[dict[str, object]]) -> None:
    """Raise if cases times models times thresholds exceeds the limit, before any case is merged or parsed."""

    def count_names(key: str, case: dict[str, object]) -> int:
        shared, own = (table if isinstance(table := one.get(key), dict) else {} for one in (document.content, case))
        return max(1, len(shared) + len(own.keys() - shared.keys()))

    test_count = sum(count_names("models", case) * count_names("thresholds", case) for case in cases)
    if test_count > limits.TESTS:
        findings = Findings(document)
        problem = f"cases × models × thresholds is {test_count:,}, which exceeds the limit of {limits.TESTS:,} tests"
        findings.at_key(("cases" if "cases" in document.content else "thresholds",), problem, "split the file")
        raise MalformedGate(findings.problems)


def _check_each(cases: dict[str, object], findings: Findings) -> None:
    spellings: dict[str, str] = {}
    for name, table in cases.items():
        at = ("cases", name)
        rules.check_name(at, "case", findings)
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            findings.at_key(at, f"`{name}` and `{other}` would share a baseline on some file systems", "rename one")
        if not isinstance(table, dict):
            findings.at_value(at, "a case is a table", f'write [cases.{name}], and under it dataset.path = "..."')
            continue
        for key in _ONLY_AT_THE_TOP:
            if key in table:
                findings.at_key((*at, key), f"a case cannot have `{key}`", "move it to the top of the file")


def attributed(problems: dict[Problem, list[str | None]], cases: int) -> list[Problem]:
    """Return each problem once, naming its cases unless all have it."""
    return [
        problem
        if len(names) == cases
        else Problem(f"{problem.message} (in the case {listing(names, 3)})", problem.location, problem.help)
        for problem, names in problems.items()
    ]
