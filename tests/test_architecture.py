"""Rules of the package's shape that the layer check cannot state."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import pytest

import pytest_modelval

ROOT = Path(pytest_modelval.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def imported(tree, known):
    """The package's modules that one imports: at its top, inside a function, or only for types."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in known)
        elif isinstance(node, ast.ImportFrom) and node.module in known:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in known else node.module for name in names)


def check_for_circles(trees):
    graphlib.TopologicalSorter({name: set(imported(tree, trees)) for name, tree in trees.items()}).prepare()


@pytest.fixture(scope="module")
def trees():
    return {module_name(path): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")}


def test_no_imports_form_a_circle(trees):
    check_for_circles(trees)


@pytest.mark.parametrize("opening", ["def late():", "if TYPE_CHECKING:"])
def test_a_hidden_circle_would_be_found(opening):
    with pytest.raises(graphlib.CycleError):
        check_for_circles({"a": ast.parse("import b"), "b": ast.parse(f"{opening}\n    from a import A")})


def test_no_public_class_shares_its_name(trees):
    classes = [node for tree in trees.values() for node in tree.body if isinstance(node, ast.ClassDef)]
    counts = Counter(node.name for node in classes if not node.name.startswith("_"))
    assert [name for name, count in counts.items() if count > 1] == []
