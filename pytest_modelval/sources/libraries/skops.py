"""skops, which saves scikit-learn's models without pickle."""

import zipfile
from typing import Any

from pytest_modelval.sources.libraries.base import Library
from pytest_modelval.spec.problems import import_extra


class Skops(Library):
    """It is only a format: what it loads belongs to other libraries."""

    package = "skops"
    has_estimators = False

    def has_saved(self, path: str, head: bytes) -> bool:
        if not (head.startswith(b"PK") and zipfile.is_zipfile(path)):
            return False
        with zipfile.ZipFile(path) as archive:
            return "schema.json" in archive.namelist()

    def load(self, path: str, name: str) -> Any:
        skops = import_extra("skops.io", "skops", f"loading {name}")
        # A gate file can import any code, so refusing types here would protect nothing.
        return skops.load(path, trusted=skops.get_untrusted_types(file=path))
