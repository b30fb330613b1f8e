"""ONNX, run by onnxruntime."""

import os
import re
from typing import Any

from pytest_modelval.sources.libraries.base import Categories, Converter, Endpoint, Library
from pytest_modelval.sources.libraries.onnx_graph import OnnxGraph
from pytest_modelval.sources.libraries.onnx_model import OnnxModel
from pytest_modelval.spec.problems import import_extra

_ERRORS_ONLY = 3


class Onnx(Library):
    """A graph has typed inputs, which are one tensor of all columns or one for each."""

    package = OnnxModel.stands_for
    has_estimators = False

    def has_saved(self, path: str, head: bytes) -> bool:
        # The format has no signature, but starts with its version and then one of a few fields.
        return re.match(rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]", head) is not None or _is_compiled(head)

    def load(self, path: str, name: str) -> Any:
        runtime = import_extra("onnxruntime", "onnx", f"loading {name}")
        onnx = import_extra("onnx", "onnx", f"loading {name}")
        options = runtime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        with open(path, "rb") as stream:
            if _is_compiled(stream.read(8)):
                return OnnxModel(session)
        graph = onnx.load(path, "protobuf", load_external_data=False).graph
        return OnnxModel(session, OnnxGraph(graph, os.path.dirname(path)))

    def companions(self, fitted: Any) -> list[str]:
        return list(fitted.graph.weight_files)

    def unwrapped(self, fitted: Any) -> Any:
        return fitted if isinstance(fitted, OnnxModel) else OnnxModel(fitted)

    def endpoint(self, fitted: Any) -> Endpoint | None:
        return Endpoint(OnnxModel.name, fitted.run, fitted.answers, fitted.labels, fitted.task, fitted.read_columns)

    def has_seen_rows(self, estimator: Any) -> bool:
        return not any(one.is_text for one in estimator.inputs)

    def input_count(self, fitted: Any) -> int | None:
        return int(width) if (width := fitted.inputs[0].width) else None

    def input_names(self, fitted: Any) -> list[str] | None:
        return [one.name for one in fitted.inputs] if len(fitted.inputs) > 1 else None

    def likely_names(self, fitted: Any) -> list[str]:
        return [one.name for one in fitted.inputs if one.width == 1]

    def recorded_name(self, column: str) -> str:
        return re.sub(r"^(?=\d)|[^\w+]", "_", column)  # as skl2onnx writes it

    def known_categories(self, fitted: Any, columns: list[str]) -> dict[str, Categories]:
        inputs = fitted.inputs if len(fitted.inputs) > 1 else fitted.inputs * len(columns)
        return {name: Categories(None, is_text=True) for name, one in zip(columns, inputs, strict=True) if one.is_text}

    def saved_converter(self, fitted: Any, features: Any) -> Converter | None:
        convert: Converter = fitted.typed
        return convert


def _is_compiled(head: bytes) -> bool:
    """onnxruntime's own format, whose graph `onnx` cannot read."""
    return head[4:8] == b"ORTM"
