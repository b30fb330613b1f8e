"""Reads from an ONNX graph what its outputs mean."""

import os
from collections.abc import Iterator
from typing import Any

_VALUE_PRESERVING = ("Identity", "Cast", "Reshape", "Squeeze", "ZipMap")


class OnnxGraph:
    """The nodes of a graph. It has none if only a session is available."""

    def __init__(self, graph: Any = None, directory: str = "") -> None:
        """`directory` is the one that external weight files are relative to."""
        self._nodes = list(graph.node) if graph else []
        self._producers = {name: node for node in self._nodes for name in node.output}
        self._initializers = {tensor.name: tensor for tensor in graph.initializer} if graph else {}
        files = _list_external_files(graph) if graph else ()
        self.weight_files = sorted({os.path.join(directory, file) for file in files})
        self.operators = [node.op_type for node in self._nodes]

    def find_attributes(self, prefix: str, nodes: list[Any] | None = None) -> list[Any]:
        """Return the attributes of `nodes`, or of all nodes, whose names start with `prefix`."""
        searched = self._nodes if nodes is None else nodes
        return [attribute for node in searched for attribute in node.attribute if attribute.name.startswith(prefix)]

    def find_classes(self, output_names: list[str]) -> list[Any] | None:
        """Return the classes of the nodes that produce these outputs. An ensemble's members list other classes."""
        path = [node for name in output_names for node in self._trace_output(name)]
        for node in path:
            table = self._initializers.get(node.input[0]) if node.op_type == "ArrayFeatureExtractor" else None
            if table is not None and not table.external_data:
                from onnx.numpy_helper import to_array

                return list(to_array(table).reshape(-1).tolist())
        listed = self.find_attributes("classlabels_", path) or self.find_attributes("classlabels_")
        classes = [[label.decode() for label in attribute.strings] or list(attribute.ints) for attribute in listed]
        return classes[0] if classes and (len(listed) == 1 or self.find_attributes("classlabels_", path)) else None

    def has_pairwise_scores(self, output_name: str) -> bool:
        """Return whether an output holds an SVC's one-vs-one margins, with a column for each pair of classes."""
        svm = [node for node in self._trace_output(output_name) if node.op_type == "SVMClassifier"]
        has_probabilities = any(attribute.floats for attribute in self.find_attributes("prob_a", svm))
        has_vectors = any(len(attribute.ints) > 2 for attribute in self.find_attributes("vectors_per_class", svm))
        return has_vectors and not has_probabilities

    def _trace_output(self, name: str) -> Iterator[Any]:
        """Yield the nodes from an output back to the one that computes its values."""
        while node := self._producers.get(name):
            yield node
            if node.op_type not in _VALUE_PRESERVING:
                return
            name = node.input[0]


def _list_external_files(graph: Any) -> Iterator[str]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        yield from (entry.value for entry in tensor.external_data if entry.key == "location")
    for attribute in attributes:
        if attribute.HasField("g"):
            yield from _list_external_files(attribute.g)
