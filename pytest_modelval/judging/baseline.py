"""The baseline file: a recorded run's scores and fingerprints, made to be committed and read in a diff."""

import codecs
import hashlib
import itertools
import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from pytest_modelval.judging.baseline_format import (
    FORMAT,
    StoredBaseline,
    StoredDesign,
    StoredEntry,
    StoredRun,
    StoredScore,
)
from pytest_modelval.records.files import write_atomically
from pytest_modelval.records.summary import Evidence, Score
from pytest_modelval.spec.problems import GateError, listing, shown_path
from pytest_modelval.spec.tables import LARGEST_SEED, Accept

UPDATE = "pytest --modelval-update"
_LONGEST_SHOWN = 48


class DamagedBaseline(GateError):
    """The file cannot be read, and recording everything again would mend it."""


def record_scores(baseline: StoredBaseline, model: str, key: str, scores: list[Score], evidence: Evidence) -> None:
    """Set the entry `key` of `model` in `baseline` to `scores`, from the run that `evidence` describes."""
    run = StoredRun.from_evidence(evidence)
    run_id = hashlib.sha256(msgspec.json.encode(run, order="sorted")).hexdigest()[:8]
    baseline.runs[run_id] = run
    stored_scores = [StoredScore.from_score(score) for score in scores if score.value is not None]
    baseline.models.setdefault(model, {})[key] = StoredEntry(run_id, stored_scores)


def remove_unused_entries(baseline: StoredBaseline, used_keys: set[tuple[str, str]]) -> None:
    """Remove from `baseline` the entries whose model and key are not in `used_keys`, and their runs."""
    models = {
        model: {key: entry for key, entry in entries.items() if (model, key) in used_keys}
        for model, entries in baseline.models.items()
    }
    baseline.models = {model: entries for model, entries in models.items() if entries}
    run_ids = {entry.run for entries in baseline.models.values() for entry in entries.values()}
    baseline.runs = {run_id: run for run_id, run in baseline.runs.items() if run_id in run_ids}


@dataclass
class Baselines:
    """What `baseline` means for one gate: a file, which is read only if needed, or a git revision."""

    path: str
    revision: str | None = None  # as reports name it
    has_expired: Callable[[Accept], bool] = lambda _: True  # whether the revision already has an `accept`
    describe_divergence: Callable[[], list[str]] = list  # notes for a failure, if the revision is no ancestor

    @cached_property
    def recorded(self) -> StoredBaseline | None:
        return read_baseline(self.path)


def read_baseline(path: str) -> StoredBaseline | None:
    """Return the baseline at a path, or None if there is no such file."""
    name = shown_path(path)
    try:
        with open(path, "rb") as stream:
            content = stream.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise GateError(f"cannot read {name}: {error.strerror}") from None
    return _parsed(content, name)


def _parsed(content: bytes, name: str) -> StoredBaseline:
    content = content.removeprefix(codecs.BOM_UTF8)
    if re.search(rb"^(<{7}|>{7})", content, re.MULTILINE):
        raise DamagedBaseline(f"{name} has a merge conflict", f"Take either side, then record it again: {UPDATE}")
    try:
        document = msgspec.json.decode(content, type=dict[str, Any])
        version = document["format"]
        if isinstance(version, int) and version > FORMAT:
            raise GateError(
                f"{name} has the newer format {version}; this release reads {FORMAT}", "Upgrade pytest-modelval."
            )
        baseline = msgspec.convert(document, StoredBaseline)
        for entry in (entry for entries in baseline.models.values() for entry in entries.values()):
            design = baseline.runs[entry.run].design
            if (
                min(design.rows, design.test_rows) <= 0
                or design.test_to_train < 0
                or not all(map(_is_whole, entry.scores))
            ):
                raise ValueError("a score is incomplete")
    except (msgspec.DecodeError, ValueError, KeyError, RecursionError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise DamagedBaseline(
            f"{name} is damaged: {detail}", f"Restore it from version control, or record it again: {UPDATE}"
        ) from None
    return baseline


def block_seed_of(path: str) -> int:
    """Return the seed whose jackknife blocks pair with a baseline's. A new file has 0, whatever the gate's seed."""
    try:
        baseline = read_baseline(path)
    except GateError:  # reported when it is judged
        return 0
    for run in baseline.runs.values() if baseline else ():
        seed = run.design.seed if run.design.block_seed is None else run.design.block_seed
        return seed if 0 <= seed <= LARGEST_SEED else 0
    return 0


def _is_whole(score: StoredScore) -> bool:
    return (
        score.value is not None
        and score.rows > 0
        and 1 not in (len(score.rounds), len(score.blocks))
        and (score.trials or 0) >= 0
        and (score.spread is None or score.spread.units > 1)
    )


def write_baseline(path: str, baseline: StoredBaseline) -> None:
    """Write a baseline whole or not at all."""
    write_atomically(path, (_laid_out(msgspec.to_builtins(baseline), "") + "\n").encode())


def _laid_out(value: Any, indent: str) -> str:
    """Sorted JSON with each list of numbers on one line, and no digits that only rounding decides."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{_laid_out(key, '')}: {_laid_out(item, inner)}" for key, item in sorted(value.items())]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    if isinstance(value, list):
        return "[" + ", ".join(_laid_out(item, "") for item in value) + "]"
    return json.dumps(float(f"{value:.12g}") if isinstance(value, float) else value, ensure_ascii=False)


def changes_since(run: StoredRun, now: Evidence) -> list[str]:
    """What else differs between a recorded run and this one."""
    assert now.design
    then = run.design
    changes = []
    if (then.description, then.seed) != (now.design.description, now.design.seed):
        changes.append(
            f"validation: {then.description}, seed {then.seed} → {now.design.description}, seed {now.design.seed}"
        )
    elif then.splits != now.design.splits:
        sizes = (
            f"{then.rows:,} → {now.design.rows:,} rows" if then.rows != now.design.rows else "other targets or splits"
        )
        changes.append(f"the data changed: {sizes}")
    elif then.data != now.design.data:
        sizes = (
            f"{then.features:,} → {now.design.features:,} features"
            if then.features != now.design.features
            else "other feature values"
        )
        changes.append(f"the data changed: {sizes}")
    if run.estimator != now.estimator:
        changes.append(f"model: {run.estimator} → {now.estimator}")
    for old, new, absent in ((run.params, now.params, "default"), (run.versions, now.versions, "unused")):
        changes += [
            f"{name}: {_from_to(old.get(name, absent), new.get(name, absent))}"
            for name in sorted(old.keys() | new.keys())
            if old.get(name) != new.get(name)
        ]
    return changes


def _from_to(old: str, new: str) -> str:
    """Long values, such as a pipeline's steps, are shown from just before they part."""
    if max(len(old), len(new)) <= _LONGEST_SHOWN:
        return f"{old} → {new}"
    shared = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, old, new, strict=False)))
    start = old.rfind(" ", 0, max(0, shared - _LONGEST_SHOWN // 4)) + 1
    end = start + _LONGEST_SHOWN
    return " → ".join("…" * (start > 0) + text[start:end] + "…" * (len(text) > end) for text in (old, new))


def changes_between(then: Evidence, now: Evidence) -> list[str]:
    """What differs between a git revision's model and today's. The rows and the libraries are compared elsewhere."""
    assert now.design
    dropped = sorted({*then.features} - {*now.features})
    added = sorted({*now.features} - {*then.features})
    changes = [
        f"features {verb}: {listing(names)}" for verb, names in (("dropped", dropped), ("added", added)) if names
    ]
    return changes + changes_since(
        StoredRun(then.estimator, StoredDesign.from_design(now.design), then.params, now.versions), now
    )
