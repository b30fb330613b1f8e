"""Names what an `artifact` seems to be when it cannot be loaded here, and says how to gate it."""

import os
import re
import zipfile

from pytest_modelval.spec.problems import GateError

_BY_FUNCTION = "Write a function that loads it and predicts, and name that as `function`; or export it to ONNX."
_AS_GIVEN = "Write its predictions to a file, and name that as `predictions`; or call it from a `function`."
_SAVE_AGAIN = "Save it with `save_model`."

# By how a file starts.
_STARTS = [
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the model itself: git lfs pull, or `lfs: true` in CI."),
    (rb"\Z", "an empty file", "Save or fetch it again."),
    (rb"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19", "a PyTorch file", _BY_FUNCTION),
    (rb"\x89HDF", "a Keras or HDF5 model", _BY_FUNCTION),
    (rb"....TFL3", "a TensorFlow Lite model", _BY_FUNCTION),
    (rb"GGUF", "a GGUF model", _BY_FUNCTION),
    (rb'....\x00{4}\{\s*"', "a safetensors file of weights", _BY_FUNCTION),
    (rb"\x93NUMPY", "a NumPy array", _BY_FUNCTION),
    (rb"PAR1", "a Parquet table", "If it holds predictions, name it as `predictions`."),
    (rb".{0,500}<PMML", "a PMML model", _BY_FUNCTION),
    (rb"(?i)\s*<(!doctype html|html)", "a web page", "The download may have failed. Fetch it again."),
    (rb"binf", "a model in XGBoost's retired binary format", "Load it with XGBoost 2, and save it as .json or .ubj."),
    (rb'booster\[0\]|\s*\[\s*\{\s*"nodeid"', "an XGBoost dump, which cannot be loaded", _SAVE_AGAIN),
    (rb'\s*\{\s*"name":\s*"tree"', "a LightGBM dump, which cannot be loaded", _SAVE_AGAIN),
    (rb"\s*[\[{]\s*[\"{\[]", "JSON that no known library has saved", _BY_FUNCTION),
    (rb"artifact_path:|flavors:", "the description of an MLflow model", "Name the folder that holds it."),
]
# By the name of a file in a folder or in a zip archive.
_MEMBERS = [
    (r"(^|/)(data\.pkl|constants\.pkl|archive_format)$", "a PyTorch file", _BY_FUNCTION),
    (r"^model\.weights\.h5$", "a Keras model", _BY_FUNCTION),
    (r"^saved_model\.pb$", "a TensorFlow SavedModel", _BY_FUNCTION),
    (r"^(modules\.json|.*\.safetensors|pytorch_model\.bin)$", "a Hugging Face model", _BY_FUNCTION),
    (r"^config\.cfg$", "a spaCy pipeline", _BY_FUNCTION),
    (r"^metadata$", "a Spark model", _AS_GIVEN),
]
_ENDINGS = [
    (r"\.(rds|rda|rdata)$", "an R object", _AS_GIVEN),
    (r"\.(csv|tsv|xlsx|jsonl)$", "a table", "If it holds predictions, name it as `predictions`."),
    (r"\.(mlmodel|mlpackage)$", "a Core ML model", _BY_FUNCTION),
    (r"\.pb$", "a TensorFlow graph", _BY_FUNCTION),
    (r"\.(tar|tar\.gz|tgz|zip)$", "an archive", "Unpack it, and name the model inside."),
    (r"\.(py|ipynb)$", "source code", "Name a function in it as `load` or `function`."),
]


def what_it_seems(path: str, head: bytes, name: str) -> GateError | None:
    """Return the error for a file or folder of a known kind that no library here loads."""
    members = _members(path, head)
    starts = [] if os.path.isdir(path) else _STARTS
    found = [(what, advice) for start, what, advice in starts if re.match(start, head, re.DOTALL)]
    found += [(what, advice) for pattern, what, advice in _MEMBERS if any(re.search(pattern, one) for one in members)]
    found += [(what, advice) for ending, what, advice in _ENDINGS if re.search(ending, path.lower())]
    if os.path.isdir(path):
        found.append(("a folder with no MLmodel file", "Name the model's own file, or the folder that holds MLmodel."))
    return GateError(f"{name} seems to be {found[0][0]}", found[0][1]) if found else None


def _members(path: str, head: bytes) -> list[str]:
    if os.path.isdir(path):
        return os.listdir(path)
    if not (head.startswith(b"PK") and zipfile.is_zipfile(path)):
        return []
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()
