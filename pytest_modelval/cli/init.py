"""`modelval init`: drafts a gate, runs it, and sets its thresholds from what it measured."""

import argparse
import json
import math
import os
import re
import tempfile
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from pytest_modelval.cli.console import progress_line, say
from pytest_modelval.cli.init_against import format_against_table
from pytest_modelval.cli.init_drift import Measuring, drift_thresholds, has_labels
from pytest_modelval.jobs.finding import data_files
from pytest_modelval.records.files import cannot_write, write_atomically
from pytest_modelval.records.job import DataFile
from pytest_modelval.records.numbers import number
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.report.text import command_line
from pytest_modelval.session.session import Selection, Session, Settings
from pytest_modelval.spec.catalogue import METRICS, Metric, look_up
from pytest_modelval.spec.gate import SUFFIX, read_specs
from pytest_modelval.spec.places import relative
from pytest_modelval.spec.problems import GateError, shown_path
from pytest_modelval.spec.tables import Read

if TYPE_CHECKING:
    from pytest_modelval.cli.survey import Survey
    from pytest_modelval.tasks.base import Starter, Task

_MOST_ROWS = 100_000
_FEWEST_A_FOLD = 10
_READ_OPTIONS = ("encoding", "sep", "decimal", "thousands", "skip_rows", "names", "sheet", "quoting", "missing", "text")


def main(options: argparse.Namespace) -> int:
    """Write a first gate for a data file, and return the exit code."""
    name = _gate_name(options.data)
    if os.path.lexists(name):
        raise GateError(f"{name} already exists, and is never overwritten", "Rename or delete it first.")
    with Session(Settings(jobs=options.jobs), progress_line()) as session:
        session.warm_up(modules=["sklearn.linear_model", "pytest_modelval.sources.estimator"])
        found = _survey(options)
        tables = [_dataset(found, options), _model(found, options), _validation(found, options.test is not None)]
        head = "\n\n".join(map("\n".join, filter(None, tables))) + "\n"
        patterns = {path: _path(path) for path in (options.data, options.test) if path}
        measure = partial(_measured, session, name, head)
        text = "\n".join(
            [
                head,
                "[thresholds]",
                *_all_thresholds(found, measure, options.test is not None),
                *format_against_table(patterns),
                "",
            ]
        )
    try:
        with open(name, "x", encoding="utf-8"):
            pass
    except OSError as error:
        raise cannot_write(name, error) from None
    try:
        write_atomically(name, text.encode())
    except GateError:
        os.unlink(name)
        raise
    say(f"{text}\nWrote {name}. Review it, then run: {command_line(['pytest', name])}")
    return 0


def _gate_name(data: str) -> str:
    """After the file or, for a glob, after its folder."""
    path = os.path.abspath(data)
    while not os.path.exists(path) and re.search(r"[*?[]", path):
        path = os.path.dirname(path)
    uncompressed = re.sub(r"\.(gz|bz2|xz|zip)$", "", os.path.basename(path), flags=re.IGNORECASE)
    return os.path.splitext(uncompressed)[0] + SUFFIX


def _stated(options: argparse.Namespace) -> dict[str, Any]:
    """The keys of [dataset.read] that were given as options."""
    return {key: value for key in _READ_OPTIONS if (value := getattr(options, key)) is not None}


def _survey(options: argparse.Namespace) -> Survey:
    from pytest_modelval.cli.survey import Roles, survey

    if (options.series or options.season) and not options.time:
        raise GateError("a forecast needs the rows' order", "Name its column with --time.")
    roles = Roles(options.target, options.ignore, options.query, options.time, options.series, options.season)
    task = _task(options)
    lists = {options.target[0]: options.lists} if options.lists else {}
    files = data_files(options.data, os.getcwd()) or [DataFile(os.path.abspath(options.data))]
    try:
        read = msgspec.convert(_stated(options) | {"lists": lists}, Read)
    except msgspec.ValidationError as error:
        raise GateError(f"an option is not valid: {error}") from None
    try:
        return survey(files, roles, task, read)
    except GateError as error:
        advice = str(error).partition("\n")[2]
        keys = [key for key in (*_READ_OPTIONS, "ignore") if re.search(rf"`{key}`|\b{key} = ", advice)]
        flags = ", ".join(f"--{key.replace('_', '-')}" for key in keys)
        raise GateError(
            str(error), f"There is no gate file yet, so give `modelval init` {flags}." if keys else ""
        ) from None


def _task(options: argparse.Namespace) -> Task | None:
    from pytest_modelval.tasks import TASKS
    from pytest_modelval.tasks.inference import task_of_estimator
    from pytest_modelval.usercode.modules import importing_from
    from pytest_modelval.usercode.objects import build

    task = TASKS.get(options.task)
    if options.estimator and not task:
        with importing_from((os.getcwd(),)):
            task = task_of_estimator(build(options.estimator, {}))
    if task and not task.starter:
        raise GateError(f"`init` writes no gate for {task.name}", "Start from the example of one.")
    return task


def _starter(found: Survey) -> Starter:
    assert found.task.starter
    return found.task.starter


def _toml(value: object) -> str:
    return str(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _path(text: str) -> str:
    return _toml(shown_path(text) if os.path.isabs(text) else relative(text))


def _explained(key: str, reasons: dict[Any, str]) -> list[str]:
    """A list with a comment on each of its values."""
    comments = {_toml(value): re.sub(r"[\x00-\x1f\x7f]", " ", reason) for value, reason in reasons.items()}
    return [f"{key} = [", *(f"  {value},  # {comment}" for value, comment in comments.items()), "]"] if reasons else []


def _dataset(found: Survey, options: argparse.Namespace) -> list[str]:
    lines = ["[dataset]", f"path = {_path(options.data)}"]
    if options.test:
        lines.append(f"test = {_path(options.test)}")
    roles = found.roles
    named = {"target": roles.targets, "query": roles.query, "time": roles.time, "series": roles.series}
    lines += [
        f"{key} = {_toml(names[0] if isinstance(names, list) and len(names) == 1 else names)}"
        for key, names in named.items()
        if names
    ]
    if found.positive is not None:
        lines.append(f"positive = {_toml(found.positive)}  # the class that f1 and recall are about")
    if roles.series:
        lines.append(f"features = {_toml(found.features)}  # a series is a feature only if it is listed")
    lines += _explained("ignore", found.ignored)
    if (dates := found.dates) and not roles.time:
        lines.append(f"# time = {_toml(dates[0] if len(dates) == 1 else dates[:2])}  # to train only on the past")
    if found.unlabelled:
        lines.append(f'missing_target = "drop"  # {found.unlabelled:,} rows have none')
    if found.rows > _MOST_ROWS:
        lines.append(f"max_rows = {_MOST_ROWS}  # a seeded sample keeps the gate quick")
    stated = _stated(options)
    for key, settled in (("missing", found.missing), ("text", found.text)):
        lines += _explained(f"read.{key}", dict.fromkeys(stated.pop(key, ()), f"as --{key} says") | settled)
    for name, separator in found.lists.items():
        lines.append(f"read.lists = {{ {_toml(name)} = {_toml(separator)} }}  # each cell is a list of labels")
    if found.ignores_quotes:
        lines.append(f"read.quoting = false  # {found.ignores_quotes}, so quotes are taken as text")
    return lines + [f"read.{key} = {_toml(value)}" for key, value in stated.items()]


def _model(found: Survey, options: argparse.Namespace) -> list[str]:
    starter = _starter(found)
    estimator = options.estimator
    settings = [f"estimator = {_toml(estimator or starter.estimator)}"]
    lines = ["[model]"]
    if not estimator:
        lines.append('# A starting point. Name your own, as in "my_package.models:build".')
        if starter.params:
            settings.append(f"params = {{ {starter.params} }}")
    elif options.task:
        lines.append(f"task = {_toml(options.task)}")
    if found.document:
        vectorizer = f'estimator = "sklearn.feature_extraction.text.TfidfVectorizer", columns = {_toml(found.document)}'
        return [*lines, "steps = [", f"  {{ {vectorizer} }},", f"  {{ {', '.join(settings)} }},", "]"]
    if found.needs_preprocessing or not estimator:
        settings.append('preprocess = "auto"  # impute, scale and one-hot encode, inside each fold')
    return lines + settings


def _validation(found: Survey, has_test_file: bool) -> list[str]:
    lines = [] if has_test_file else ['scheme = "timeseries"', "folds = 5"] if found.roles.time else _folds(found)
    if found.roles.season:
        lines.append(f"season = {found.roles.season}")
    return ["[validation]", *lines] if lines else []


def _folds(found: Survey) -> list[str]:
    scarcest = min(found.class_sizes.values(), default=found.units)
    folds = 10 if found.units >= 50 and found.rows <= 20_000 and scarcest >= 10 else 5
    lines = ['scheme = "kfold"', f"folds = {folds}"]
    # Where splits do not spread a rare label evenly, it takes more of its rows to reach every fold.
    if scarcest < folds * (2 if found.task.stratifies else _FEWEST_A_FOLD):
        lines.append('aggregate = "pooled"  # single folds are too small to score')
    if found.task.stratifies and max(found.class_sizes.values()) < folds:
        lines.append("stratify = false")
    return lines


def _metrics(found: Survey) -> list[str]:
    starter = _starter(found)
    return list((len(found.class_sizes) > 2 and starter.metrics_of_many_classes) or starter.metrics)


def _key(metric: str) -> str:
    return metric.partition("(")[0]


def _is_loss(metric: str) -> bool:
    return _facts_of(metric).better == "lower"


def _facts_of(metric: str) -> Metric:
    found = look_up(_key(metric))
    assert found
    return METRICS[found[0]]


def _operator(metric: str) -> str:
    return "<" if _is_loss(metric) else ">"


def _against_dummy(metric: str) -> str:
    return f"{metric} {_operator(metric)} dummy"


def _all_thresholds(found: Survey, measure: Measuring, has_test_file: bool) -> list[str]:
    metrics = _metrics(found)
    if not has_test_file:
        return _thresholds(metrics, measure(_draft(metrics)))
    drift = drift_thresholds(measure, found.document)
    if all(has_labels(target, measure) for target in found.roles.targets):
        return [*_thresholds(metrics, measure(_draft(metrics))), "", *drift]
    later = f'# beats_guessing = "{_against_dummy(metrics[0])} with 95% confidence"'
    return ["# Not every test row has a target. Once they do, bound the score too:", later, "", *drift]


def _draft(metrics: list[str]) -> dict[str, str]:
    """Its bounds do not matter, only the values and the intervals."""
    draft = {}
    for metric in metrics:
        draft[metric] = f"{metric} {_operator(metric)}= 0.5"
        draft[f"{metric}_interval"] = f"{draft[metric]} with 99% confidence"
        draft[f"{metric}_dummy"] = f"{_against_dummy(metric)} with 95% confidence"
    return draft


def _measured(session: Session, name: str, head: str, assertions: dict[str, str]) -> dict[str, Verdict]:
    draft = [head, "[thresholds]", *(f"{_toml(key)} = {_toml(text)}" for key, text in assertions.items())]
    try:
        # Beside the gate's own place, where its paths and modules are found.
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", dir=".", prefix=".", suffix=".toml", delete=False
        ) as file:
            file.write("\n".join(draft))
    except OSError as error:
        raise cannot_write(name, error) from None
    try:
        (spec,) = read_specs(file.name)
    finally:
        os.unlink(file.name)
    return session.verdicts(Selection(spec, name, spec.checks))


def _thresholds(metrics: list[str], verdicts: dict[str, Verdict]) -> list[str]:
    measured = [metric for metric in metrics if verdicts[metric].value is not None]
    if not measured:
        raise GateError(verdicts[metrics[-1]].reason)
    lines = ["# Each bound is as bad as chance alone could make today's score look (99%)."]
    for metric in measured:
        if (bound := _bound(metric, verdicts[metric], verdicts[f"{metric}_interval"])) is not None:
            value = number(verdicts[metric].value)
            subject = "" if metric == _key(metric) else f"{metric} "
            lines.append(f'{_key(metric)} = "{subject}{_operator(metric)}= {bound:.12g}"  # measured {value}')
    if len(lines) == 1:
        raise GateError(
            "the model gets nothing right, so there is no bound to hold it to", "Check --target and --task."
        )
    main = measured[0]
    guess = f'beats_guessing = "{_against_dummy(main)} with 95% confidence"'
    lines.append(guess if verdicts[f"{main}_dummy"] else f"# This model cannot yet be told from a guess:\n# {guess}")
    if not _is_loss(main) and (verdicts[main].value or 0) > 0.999:
        lines.append("# A perfect score is suspect. Could a feature give the answer away?")
    return [
        *lines,
        "# To catch slow decay too, enable this and run `pytest --modelval-update`:",
        f'# no_regression = "{main} {_operator(main)}= baseline ± noise"',
    ]


def _bound(metric: str, measured: Verdict, with_interval: Verdict) -> float | None:
    """The confidence limit on the bad side, rounded further that way. None if no such bound could fail."""
    value = measured.value or 0.0
    worse = 1 if _is_loss(metric) else -1
    limit = with_interval.interval[worse > 0] if with_interval.interval else value + worse * 0.02 * abs(value)
    if _is_loss(metric):
        unit = 10.0 ** (math.floor(math.log10(limit)) - 2) if limit > 1e-9 else 1e-9
        return float(f"{(math.floor(limit / unit) + 1) * unit:.3g}")
    for places in (2, 3):
        bound = math.floor(limit * 10**places) / 10**places
        if bound > _facts_of(metric).low and (limit - bound <= value - limit or places == 3):
            return float(bound)
    return None
