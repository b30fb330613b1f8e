"""Turns a `Spec` into a `Job` at run time, once fixtures have made their files and variables."""

import os
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from pytest_modelval.jobs import code
from pytest_modelval.jobs.finding import data_files, matching_files
from pytest_modelval.jobs.params_file import read_params
from pytest_modelval.records.job import DataFile, Job
from pytest_modelval.spec import paths
from pytest_modelval.spec.assertion import BASELINE, DUMMY
from pytest_modelval.spec.gate import Spec
from pytest_modelval.spec.positions import KeyPath
from pytest_modelval.spec.problems import GateError, closest, shown_path
from pytest_modelval.spec.thresholds import Threshold
from pytest_modelval.usercode.live import is_live


class MissingFileError(GateError):
    """No file matches a path in the gate."""


@dataclass(frozen=True)
class Variation:
    """Ways to run a gate other than as it is written."""

    seed: int | None = None
    model_seed: int | None = None
    sabotage: Literal["dummy", "shuffled labels"] | None = None
    live_folder: str | None = None  # where workers find a Python caller's objects
    tuning: bool = False  # no test file is opened, and no earlier winner is used


def make_job(spec: Spec, variation: Variation, block_seed: int = 0) -> Job:
    """Return a gate's job, or raise if a file that it names is missing."""
    dataset = spec.dataset
    test = dataset.test
    models = {}
    saved_params = {}
    for name, model in spec.models.items():
        if variation.tuning and not model.search:
            models[name] = model  # its files are not needed, and may not exist yet
            continue
        at = spec.model_path(name)
        located = {key: _one_file(spec, (*at, key), text) for key, text in model.files.items()}
        models[name] = replace(model, **located)
        if model.params_from and not variation.tuning:
            saved_params[name] = read_params(absolute(spec, (*at, "params_from"), model.params_from))
    seed = spec.validation.seed if variation.seed is None else variation.seed
    assertions = [threshold.assertion for threshold in spec.thresholds]
    asked = [spec.metrics[name] for name in code.metrics_in_use(spec)]
    slicers = [slicer for assertion in assertions for slicer in assertion.by]
    conditions = [condition for assertion in assertions for condition in assertion.where]
    needs_target = any(spec.metrics[one.measure.metric].needs_target or one.reference == DUMMY for one in assertions)
    test_files = _data_files(spec, "test", test) if test and not (variation.tuning or is_live(test)) else []
    files = _data_files(spec, "path", dataset.path) if dataset.path else []
    is_unlabelled_batch = not (needs_target or test or any(model.source.trains for model in models.values()))
    return Job(
        folder=os.path.dirname(spec.file),
        dataset=dataset,
        files=[replace(file, may_have_empty_rows=is_unlabelled_batch) for file in files],
        test_files=[
            replace(file, may_lack_target=not needs_target, may_have_empty_rows=not needs_target) for file in test_files
        ],
        models=models,
        saved_params=saved_params,
        # How scores are judged has no bearing on what they are.
        validation=replace(spec.validation, seed=seed, confidence=0.99, small_slices="error"),
        model_seed=seed if variation.model_seed is None else variation.model_seed,
        block_seed=block_seed,
        metrics=code.custom_metrics(spec),
        perturbations=spec.perturbations,
        tasks_asked=tuple(dict.fromkeys(metric.task for metric in asked if metric.task)),
        reads_cutoff=any(metric.reads_cutoff for metric in asked),
        needs_target=needs_target,
        checks_drift=any(metric.compares_with_training or metric.checks_data for metric in asked),
        predicts_training_rows=any(metric.needs == "both sets" for metric in asked),
        measures_the_model=any(metric.takes_the_model for metric in asked),
        bounds_overlap=any(_bounds_overlap(spec, threshold) for threshold in spec.thresholds),
        sliced_columns=sorted({one.column for one in slicers} | {one.column for one in conditions}),
        matched_columns=sorted(
            {one.column for one in slicers if one.bins is None}
            | {one.column for one in conditions if not one.is_about_order}
        ),
        import_folders=code.import_folders(spec, saved_params),
        own_code_models=code.own_code_models(spec, saved_params),
        live_folder=variation.live_folder,
        sabotage=variation.sabotage,
    )


def _bounds_overlap(spec: Spec, threshold: Threshold) -> bool:
    assertion = threshold.assertion
    is_excused = threshold.excuse is not None
    covers_all_rows = not assertion.is_about_spread and not assertion.where
    is_a_ceiling = not assertion.ends[-1].at_least and assertion.reference in (None, BASELINE)
    return spec.metrics[assertion.measure.metric].bounds_repeats and is_a_ceiling and covers_all_rows and not is_excused


def absolute(spec: Spec, at: KeyPath, text: str) -> str:
    """Return a key's path, taken from the folder of the file that declares it."""
    return os.path.normpath(os.path.join(spec.document.folder_of(at), _expanded(text)))


def _expanded(text: str) -> str:
    return paths.expand(text).replace("\\", "/")


def files_at(spec: Spec, at: KeyPath, text: str) -> list[str]:
    """Return the files that a key's path, folder or glob names, in a fixed order."""
    folder = spec.document.folder_of(at)
    files = matching_files(_expanded(text), folder)
    if not files:
        raise _not_found(absolute(spec, at, text), folder, at)
    return files


def find_dependencies(spec: Spec) -> list[str]:
    """Return the files that `cache.depends_on` lists."""
    return [file for pattern in spec.depends_on or () for file in files_at(spec, ("cache", "depends_on"), pattern)]


def _data_files(spec: Spec, key: str, text: str) -> list[DataFile]:
    at = ("dataset", key)
    folder = spec.document.folder_of(at)
    files = data_files(_expanded(text), folder)
    if not files:
        raise _not_found(absolute(spec, at, text), folder, at)
    return files


def _one_file(spec: Spec, at: KeyPath, text: str) -> str:
    may_be_a_model = at[-1] == "artifact"
    if may_be_a_model and paths.is_uri(uri := paths.expand(text)):
        return uri
    path = absolute(spec, at, text)
    if not (os.path.isfile(path) or (may_be_a_model and os.path.isdir(path))):
        raise _not_found(path, spec.document.folder_of(at), at)
    return path


def _not_found(path: str, folder: str, at: KeyPath) -> GateError:
    key = ".".join(part for part in at if isinstance(part, str))
    parent, name = os.path.split(path)
    similar = (
        closest(name, os.listdir(parent), cutoff=0.75) if os.access(parent, os.R_OK) and os.path.isdir(parent) else None
    )
    return MissingFileError(
        f"no file matches {shown_path(path, folder)}, which `{key}` names",
        f"Did you mean {similar}?"
        if similar and similar != name
        else "Paths are relative to the file that declares them.",
    )
