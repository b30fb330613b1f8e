"""Plays five changes against a main branch, in a temporary repository: python walkthrough.py

It needs the `uv` extra, to give main its own version of a package.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

EXAMPLE_DIRECTORY = Path(__file__).resolve().parent
GATE = Path("gates/churn.modelval.toml")


def run_git(*arguments):
    author = ["-c", "user.name=example", "-c", "user.email=example@example.invalid"]
    subprocess.run(["git", *author, *arguments], check=True, capture_output=True)


def replace_text(path, old, new):
    Path(path).write_text(Path(path).read_text("utf-8").replace(old, new), "utf-8")


def lock_package(version, max_calls):
    """Build a version of the package `call_cleaning`, pin it, and install it beside the repository."""
    record = f"call_cleaning-{version}.dist-info"
    files = {
        "call_cleaning.py": f"def clean_calls(calls):\n    return calls.clip(upper={max_calls})\n",
        f"{record}/METADATA": f"Metadata-Version: 2.1\nName: call-cleaning\nVersion: {version}\n",
        f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{record}/RECORD"] = "".join(f"{name},,\n" for name in files)
    os.makedirs("wheels", exist_ok=True)
    shutil.rmtree(os.environ["PYTHONPATH"], ignore_errors=True)
    with zipfile.ZipFile(f"wheels/call_cleaning-{version}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
        wheel.extractall(os.environ["PYTHONPATH"])
    Path("requirements.txt").write_text(f"--no-index\n--find-links wheels\ncall-cleaning=={version}\n")


def judge_change(title):
    """Do as CI would: build the data, and run the gate against main. Then undo the change."""
    print(f"\n# {title}\n$ pytest --modelval-against=main", flush=True)
    subprocess.run([sys.executable, "-B", "build_data.py"], check=True)
    command = [sys.executable, "-m", "pytest", "--quiet", "--modelval-against=main"]
    print(f"exit code {subprocess.run(command, check=False).returncode}", flush=True)
    run_git("reset", "--hard")


def play_changes():
    shutil.copytree(EXAMPLE_DIRECTORY, "gates", ignore=shutil.ignore_patterns("*.json", "__pycache__"))
    shutil.move("gates/build_data.py", ".")
    lines = (EXAMPLE_DIRECTORY.parent / "data" / "churn.csv").read_text().splitlines(keepends=True)
    os.mkdir("data")
    Path("data/raw.csv").write_text("".join(lines[:1201]))
    Path(".gitignore").write_text("data/churn.csv\n")
    replace_text(GATE, "[thresholds]", '[against]\nsetup = ["python", "build_data.py"]\n\n[thresholds]')
    lock_package("1.0", max_calls=100)
    run_git("init", "--initial-branch=main")
    run_git("add", "--all")
    run_git("commit", "--message=Gate the churn model")
    run_git("switch", "--create", "change")

    Path("data/raw.csv").write_text("".join(lines))
    judge_change("1. New rows arrive. Main's model is fitted on them too, so nothing needs recording.")

    replace_text("gates/churn_model.py", ', "support_calls"', "")
    judge_change("2. The model's own code drops a feature.")

    replace_text("gates/churn_model.py", ', "support_calls"', "")
    accept = 'no_regression.accept = { drop = 0.1, reason = "support calls are no longer logged" }'
    replace_text(GATE, "[thresholds]", f"[thresholds]\n{accept}")
    judge_change("3. The team accepts that drop, with a reason. It stays in the report, as a warning.")

    replace_text("build_data.py", '["support_calls"])', '["support_calls"]).to_numpy()[::-1]')
    judge_change("4. The data pipeline misaligns a column. Main builds its own data with its own script.")

    lock_package("2.0", max_calls=0)
    judge_change("5. An upgraded package erases a feature. Main gets the version that it locks.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.environ["PYTHONPATH"] = os.path.join(directory, "site-packages")
        os.mkdir(repository := os.path.join(directory, "repository"))
        with contextlib.chdir(repository):
            play_changes()
