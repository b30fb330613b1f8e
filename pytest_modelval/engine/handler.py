"""Carries out each order that reaches a worker."""

import gc
import os
import pickle
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from pytest_modelval.engine.at_once import finish, needs_no_other_worker
from pytest_modelval.engine.batch import Batch
from pytest_modelval.engine.experiment import Experiment
from pytest_modelval.engine.prepare import Preparation, prepare
from pytest_modelval.engine.rounds import RoundRunner
from pytest_modelval.engine.search import Tuner
from pytest_modelval.engine.stored_rounds import RoundWriter
from pytest_modelval.engine.study import Study
from pytest_modelval.engine.summarise import summarise
from pytest_modelval.records import orders
from pytest_modelval.records.files import cannot_write
from pytest_modelval.records.orders import Plan, Trial
from pytest_modelval.records.work import SHARED_INPUT
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.faults import blaming
from pytest_modelval.usercode.threads import using_threads

_STUDIES_KEPT = 2  # the file being judged, and the next
_CELLS_WORTH_MAPPING = 2_000_000


@dataclass(frozen=True)
class _Workspace:
    study: Study
    experiments: dict[str, Experiment] = field(default_factory=dict)

    def experiment(self, name: str) -> Experiment:
        if name not in self.experiments:
            with blaming("preparing the model"):
                self.experiments[name] = Experiment(self.study, name)
        return self.experiments[name]

    def tuner(self, name: str) -> Tuner:
        tuner = self.experiment(name).tuner
        assert tuner
        return tuner


class Handler:
    """Keeps the latest studies, and what it has built for their models, from one order to the next."""

    def __init__(self) -> None:
        self._workspaces: dict[str, _Workspace] = {}

    def close(self) -> None:
        """Forget every study."""
        self._workspaces.clear()

    def handle(self, order: orders.Order, scratch: str, threads: int) -> object:
        """Carry out one order of the job whose folder is `scratch`, and return its answer."""
        if isinstance(order, orders.Prepare):
            self._make_room()
            return self.store_preparation(prepare(order.job, order.needs, order.is_cacheable), scratch)
        if isinstance(order, orders.Extension):
            return pkgutil.resolve_name(order.handler)(order, scratch, self)
        workspace = self._workspace(scratch)
        if not isinstance(order, orders.FitOrder):
            return self._carry_out(order, workspace, scratch, threads)
        # Building the experiment loads the libraries whose threads are to be set.
        stated = workspace.experiment(order.model).source.model.threads
        with using_threads(stated):
            return self._carry_out(order, workspace, scratch, stated or threads)

    def _carry_out(self, order: orders.PreparedOrder, workspace: _Workspace, scratch: str, threads: int) -> object:
        match order:
            case orders.RunRounds() | orders.ReplayRounds() | orders.PredictAtOnce():
                batch = self._batch(order, workspace, scratch, threads)
                if batch:
                    _pickle(batch, os.path.join(scratch, order.batch_file))
                return batch is not None
            case orders.TryCandidates():
                return workspace.tuner(order.model).try_candidates(order)
            case orders.SearchInTurn():
                return self._search_in_turn(workspace.tuner(order.model), order)
            case orders.Propose():
                return workspace.tuner(order.model).propose(order.history)
            case orders.Choose():
                tuner = workspace.tuner(order.model)
                return str(tuner.measure), tuner.winner(order.round, order.trials)
            case orders.Summarise():
                results = [
                    (workspace.experiment(name), partial(_batches, scratch, files))
                    for name, files in order.batch_files.items()
                ]
                return summarise(workspace.study, results)

    def _batch(self, order: orders.BatchOrder, workspace: _Workspace, scratch: str, threads: int) -> Batch | None:
        with ExitStack() as stack:
            export_stream = None
            if order.model in workspace.study.needs.exports:
                path = os.path.join(scratch, orders.get_export_name(order.batch_file))
                stack.enter_context(explaining_write_errors(path))
                export_stream = stack.enter_context(open(path, "wb"))
            runner = RoundRunner(workspace.experiment(order.model), threads, export_stream)
            match order:
                case orders.RunRounds():
                    name = order.predictions_file
                    writer = stack.enter_context(RoundWriter(os.path.join(scratch, name))) if name else None
                    return runner.run(order.numbers, order.trials, writer)
                case orders.ReplayRounds():
                    return runner.replay(order.path, order.chunk)
                case orders.PredictAtOnce():
                    return runner.run_at_once()

    def get_study(self, scratch: str) -> Study:
        """Return the study of the job whose directory is `scratch`."""
        return self._workspace(scratch).study

    def store_preparation(self, preparation: Preparation, scratch: str) -> Plan:
        """Save `preparation` in `scratch` for the job's later orders, and return its plan."""
        plan = preparation.plan
        if needs_no_other_worker(preparation):
            return replace(plan, summary=finish(preparation))
        path = os.path.join(scratch, SHARED_INPUT)
        if plan.cells < _CELLS_WORTH_MAPPING:
            _pickle(preparation.study, path)  # joblib reads this too, and is slow to import and to write
            self._workspaces[scratch] = _Workspace(preparation.study, preparation.experiments)
            return plan
        import joblib

        with explaining_write_errors(path):
            joblib.dump(preparation.study, path, protocol=pickle.HIGHEST_PROTOCOL)
        del preparation
        gc.collect()  # its models refer back to it, and the mapped copy takes its place
        if arrow := sys.modules.get("pyarrow"):
            arrow.default_memory_pool().release_unused()
        return plan

    def _workspace(self, scratch: str) -> _Workspace:
        if scratch not in self._workspaces:
            import joblib

            self._make_room()
            path = os.path.join(scratch, SHARED_INPUT)
            # Copy on write: code that changes an array in place changes only its own.
            mode = "c" if os.path.getsize(path) >= _CELLS_WORTH_MAPPING else None
            self._workspaces[scratch] = _Workspace(joblib.load(path, mmap_mode=mode))
        return self._workspaces[scratch]

    def _make_room(self) -> None:
        for scratch in list(self._workspaces)[: -_STUDIES_KEPT + 1]:
            del self._workspaces[scratch]

    def _search_in_turn(self, tuner: Tuner, order: orders.SearchInTurn) -> list[Trial]:
        history: list[Trial] = []
        for _ in range(order.trials):
            one = orders.TryCandidates(order.model, order.round, 0, 1, [tuner.propose(history)])
            history += tuner.try_candidates(one)
        return history


def _pickle(value: object, path: str) -> None:
    with explaining_write_errors(path), open(path, "wb") as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


def _batches(scratch: str, files: list[str]) -> Iterator[Batch]:
    return (_unpickle(scratch, file) for file in files)


def _unpickle(*path: str) -> Any:
    with open(os.path.join(*path), "rb") as stream:
        return pickle.load(stream)


@contextmanager
def explaining_write_errors(path: str) -> Iterator[None]:
    """Within this, a failure to pickle to the file at `path` becomes a `GateError`."""
    try:
        yield
    except OSError as error:
        raise GateError(str(cannot_write(path, error)), "Free some space, or point TMPDIR at another folder.") from None
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise GateError(f"the data cannot be handed to workers, since it cannot be pickled: {error}") from None
