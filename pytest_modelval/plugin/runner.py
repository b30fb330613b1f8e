"""Runs each selected file once for all of its items, and puts each item's verdict on its report."""

import contextlib
import dataclasses
import hashlib
import os
import sys
from collections import Counter
from collections.abc import Generator, Iterator
from functools import cached_property
from typing import Any

import msgspec
import pytest

from pytest_modelval.git_comparison.launch import Launch
from pytest_modelval.jobs.cache import Cache
from pytest_modelval.jobs.code import modules_to_preload
from pytest_modelval.jobs.resolve import Variation
from pytest_modelval.judging.verdicts import on_baseline
from pytest_modelval.plugin.item import ThresholdItem
from pytest_modelval.plugin.options import RUNNER, Options
from pytest_modelval.records.files import write_atomically
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.report.progress import ProgressLine
from pytest_modelval.runtime.fork_server import ForkServer
from pytest_modelval.session.session import Selection, Session, Settings
from pytest_modelval.spec.gate import Spec
from pytest_modelval.spec.places import baseline_path
from pytest_modelval.spec.problems import GateError, shown_path


class Runner:
    """The pytest plugin that owns the session. It exists only once a gate file has been found."""

    @staticmethod
    def of(config: pytest.Config) -> Runner:
        """Return the run's runner."""
        runner = config.pluginmanager.get_plugin(RUNNER)
        assert isinstance(runner, Runner)
        return runner

    def __init__(self, config: pytest.Config, options: Options, server: ForkServer | None) -> None:
        self._config = config
        self.options = options
        self._xdist: dict[str, Any] = getattr(config, "workerinput", {})
        self._items: list[pytest.Item] = []
        self._verdicts: dict[str, dict[str, Verdict]] = {}  # by the gate's id, then by check
        self._runs = Counter[pytest.Item]()
        self._baseline_owners: dict[str, str] = {}
        self._seen: set[tuple[str, str]] = set()
        self._cache = self._open_cache()
        settings = Settings(
            jobs=self.options.jobs,
            sharers=self._xdist.get("workercount", 1),
            shared_folder=self._xdist.get("modelval_shared"),
            dask=self.options.dask,
            cache=self._cache,
            update=self.options.update,
            baseline_folder=self.options.baseline_folder,
            curves="html" in self.options.reports,
            against=self.options.revision(),
            launch=Launch(**options.get_launch_fields()),
        )
        terminal = config.pluginmanager.get_plugin("terminalreporter")
        is_terminal = bool(terminal and terminal.isatty and terminal.hasmarkup and not os.environ.get("CI"))
        self._session = Session(settings, ProgressLine(self._write, is_terminal), server)
        config.add_cleanup(self._session.close)
        self._starts_early = server is not None

    def _open_cache(self) -> Cache | None:
        if not hasattr(self._config, "cache") or self._config.option.collectonly:
            return None
        cache = self._config.cache
        return Cache(lambda: str(cache.mkdir("modelval")), self.options.cache_bytes, reads=not self.options.no_cache)

    def _write(self, text: str) -> None:
        manager = self._config.pluginmanager
        if self._xdist or not manager.has_plugin("terminalreporter"):
            return
        capture = manager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            print(text.encode("ascii", "replace").decode(), end="", flush=True)

    def claim_baseline(self, spec: Spec) -> None:
        """Refuse a gate whose baseline would be another gate's too."""
        if not any(map(on_baseline, spec.checks)):
            return
        path = baseline_path(spec.file, spec.case, self.options.baseline_folder)
        owner = self._baseline_owners.setdefault(path, spec.file)
        if owner != spec.file:
            raise GateError(f"this gate and {shown_path(owner)} would share {shown_path(path)}", "Rename one of them.")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._items = session.items
        self._session.expect(self._selections.values())
        if not self._selections:
            self._session.close()
        elif self._starts_early:
            self._session.warm_up(
                module for selection in self._selections.values() for module in modules_to_preload(selection.spec)
            )

    @cached_property
    def _selections(self) -> dict[str, Selection]:
        selections: dict[str, Selection] = {}
        for item in self._thresholds(self._items):
            if not item.get_closest_marker("skip"):
                selection = selections.setdefault(
                    item.spec.id, Selection(item.spec, item.file, [], Variation(self.options.seed))
                )
                selection.checks.append(item.check)
        return selections

    @staticmethod
    def _thresholds(items: list[Any]) -> Iterator[ThresholdItem]:
        return (item for item in items if isinstance(item, ThresholdItem))

    def verdict(self, item: ThresholdItem) -> Verdict:
        """Return an item's verdict, judging its whole file if that has not been done, or if the item is run again."""
        file = item.spec.id
        earlier_runs = self._runs[item]
        self._runs[item] += 1
        if earlier_runs or item.check.name not in self._verdicts.get(file, ()):
            selection = self._selections.get(file)
            if selection is None or item.check not in selection.checks:  # another plugin has changed the selection
                selection = Selection(item.spec, item.file, [item.check], Variation(self.options.seed))
            if earlier_runs:
                selection = dataclasses.replace(selection, is_rerun=True, printed="")
                self._seen -= {(purpose, model) for purpose, model in self._seen if model == item.verdict.model_id}
            is_shared = self._xdist and not earlier_runs
            found = self._shared(selection) if is_shared else self._session.verdicts(selection, self._upcoming(item))
            self._verdicts[file] = self._verdicts.get(file, {}) | found
            sys.stdout.write(selection.printed)
            if self._verdicts.keys() >= self._selections.keys():
                self._session.dismiss()
        return self._verdicts[file][item.check.name]

    def _upcoming(self, item: ThresholdItem) -> Iterator[Selection]:
        """The next files, up to the first test or fixture that might change what they read."""
        files = {item.spec.id}
        looks_ahead = item in self._items and not self._xdist
        following = self._items[self._items.index(item) + 1 :] if looks_ahead else []
        for other in following:
            if not isinstance(other, ThresholdItem):
                return
            file = other.spec.id
            if file not in files and file in self._selections and file not in self._verdicts:
                if (
                    other.get_closest_marker("skipif")
                    or not other.session_fixtures.items() <= item.session_fixtures.items()
                ):
                    return
                files.add(other.spec.id)
                yield self._selections[other.spec.id]

    def _shared(self, selection: Selection) -> dict[str, Verdict]:
        """Under xdist, whichever worker comes first judges the whole file for the others."""
        from filelock import FileLock

        names = repr((selection.spec.id, [check.name for check in selection.checks]))
        folder = self._xdist.get("modelval_shared", "")
        path = os.path.join(folder, hashlib.sha256(names.encode(errors="replace")).hexdigest())
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                os.makedirs(folder, mode=0o700, exist_ok=True)
                stack.enter_context(FileLock(f"{path}.lock"))
                with open(path, "rb") as stream:
                    return msgspec.msgpack.decode(stream.read(), type=dict[str, Verdict])
            verdicts = self._session.verdicts(selection)
            with contextlib.suppress(GateError):  # the others then fit for themselves
                write_atomically(path, msgspec.msgpack.encode(verdicts))
            return verdicts

    def is_first(self, purpose: str, model: str) -> bool:
        """Whether this is the first time that a purpose is asked about for a model."""
        is_first = (purpose, model) not in self._seen
        self._seen.add((purpose, model))
        return is_first

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, pytest.TestReport]:
        report: Any = yield
        if isinstance(item, ThresholdItem) and (call.when == "call" or (call.when == "setup" and not report.passed)):
            verdict = item.settle(call, report)
            is_first = verdict.evidence is not None and self.is_first("evidence", verdict.model_id)
            # Only built-in types may cross from an xdist worker. A model's evidence crosses once.
            report.modelval = msgspec.to_builtins(
                verdict if is_first else msgspec.structs.replace(verdict, evidence=None)
            )
            report.modelval_remarks = [self._cache.trouble] if self._cache and self._cache.trouble else []
        result: pytest.TestReport = report
        return result
