"""The file of parameters that `modelval tune` writes and `params_from` reads."""

import contextlib
import json
import re
from typing import Any

import tomli

from pytest_modelval.records.files import write_atomically
from pytest_modelval.spec.problems import GateError, shown_path
from pytest_modelval.spec.tables import Params

FORMAT = 1


def read_params(path: str) -> Params:
    """Return the parameters in a saved file."""
    name = shown_path(path)
    try:
        with open(path, encoding="utf-8-sig") as stream:
            content: Any = (tomli.loads if path.endswith(".toml") else json.loads)(stream.read())
    except OSError as error:
        raise GateError(
            f"cannot read {name}, which `params_from` names: {error.strerror}", "`modelval tune` writes it."
        ) from None
    except (ValueError, RecursionError) as error:
        raise GateError(f"{name} is damaged: {error}", "Restore it, or run `modelval tune` again.") from None
    if isinstance(content, dict) and "format" in content:
        if content["format"] != FORMAT:
            raise GateError(
                f"{name} has format {content['format']}; this release reads {FORMAT}", "Upgrade pytest-modelval."
            )
        content = content.get("params")
    if not isinstance(content, dict):
        raise GateError(f"{name} holds no table of parameters")
    return content


def holds_saved_params(path: str) -> bool:
    """Tell whether a file is empty or was written by `write_params`, so that replacing it loses nothing else."""
    with contextlib.suppress(OSError), open(path, "rb") as stream:
        opening = stream.read(100)
        return not opening or bool(re.match(rb'\{\s*"format":\s*\d+,\s*"params"', opening))
    return False


def write_params(path: str, params: Params, metric: str, score: float) -> None:
    """Save a search's winner, with the score that chose it."""
    content = {"format": FORMAT, "params": params, "search": {"metric": metric, "inner_score": float(f"{score:.12g}")}}
    write_atomically(path, (json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False) + "\n").encode())
