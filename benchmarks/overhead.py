"""What the plugin costs when it fits nothing, and a small gate through each interface."""

import itertools
import tempfile
from pathlib import Path

from benchmarks.harness import gate_command, medians, print_row, table_of, timed
from benchmarks.speed import DATA, LOGISTIC


def main(names):
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as name:
        folder, bounds = Path(name), itertools.count(100)
        table_of(5000, 20).to_csv(folder / "data.csv", index=False)

        def gate(bound="0.5", *options):
            (folder / "g.modelval.toml").write_text(
                f'{DATA}{LOGISTIC}[thresholds]\nauc = ">= {bound}"\naccuracy = 0.5\n'
            )
            return timed(gate_command(*options), folder)

        def init():
            (folder / "data.modelval.toml").unlink(missing_ok=True)
            seconds = command("init", "data.csv", "--target", "y")
            (folder / "data.modelval.toml").unlink()
            return seconds

        def command(*arguments):
            return timed(
                ["-c", "import sys; from pytest_modelval.cli import main; sys.exit(main())", *arguments], folder
            )

        gate()
        contenders = {
            "pytest with no tests, without the plugin": lambda: timed(["-m", "pytest", "-q"], empty),
            "The same with the plugin": lambda: timed(gate_command(), empty),
            "Unchanged rerun": gate,
            "Only a bound changed": lambda: gate(f"0.{next(bounds)}"),
            "Only a bound changed, with confidence": lambda: gate(f"0.{next(bounds)} with 95% confidence"),
            "The same gate with no cache": lambda: gate("0.5", "--modelval-no-cache"),
            "Through `run()`": lambda: timed(
                ["-c", "import pytest_modelval as m; assert m.run('g.modelval.toml')"], folder
            ),
            "`modelval init` on its data": init,
            "`modelval audit`, 12 runs of it": lambda: command("audit", "g.modelval.toml"),
        }
        times = medians(*contenders.values(), repeats=15)
    print_row("Run", "Time", "Over an empty run", heading=True)
    for title, seconds in zip(contenders, times, strict=True):
        print_row(title, f"{seconds:.3f} s", f"{seconds / times[0]:.2f}×")
