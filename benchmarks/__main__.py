"""python -m benchmarks [SUITE [NAME ...]]: prints the tables in docs/performance.md and docs/statistics.md."""

import argparse
import compileall
import importlib
import importlib.util
import os
import platform
import sysconfig
from importlib.metadata import version

SUITES = (
    "speed",
    "floor",
    "fewer",
    "laptops",
    "shapes",
    "overhead",
    "reuse",
    "against",
    "shipped",
    "drift",
    "tasks",
    "interfaces",
    "shortcuts",
    "loading",
    "memory",
    "search",
    "calibration",
    "comparisons",
    "tails",
    "chance",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suite", nargs="?", choices=SUITES, help="all by default")
    parser.add_argument("names", nargs="*", help="only the rows whose names contain one of these")
    options = parser.parse_args()
    # Without bytecode, imports take three times as long on both sides.
    for folder in (
        sysconfig.get_path("purelib"),
        *importlib.util.find_spec("pytest_modelval").submodule_search_locations,
    ):
        compileall.compile_dir(folder, quiet=2, workers=0)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "pandas", "pytest"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
    for suite in [options.suite] if options.suite else SUITES:
        print(f"\n## {suite}\n", flush=True)
        importlib.import_module(f"benchmarks.{suite}").main(options.names)
