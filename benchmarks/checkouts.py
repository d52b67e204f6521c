"""Run the commands of any checkout of marginlab, so that two can be timed side by side."""

import argparse
import os
import resource
import subprocess
import sys
from pathlib import Path

THIS = Path(__file__).resolve().parents[1]


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--beside", type=Path, metavar="CHECKOUT", help="another checkout to time too")
    return arguments


def python(checkout: Path, folder: Path, *arguments: str | Path) -> tuple[float, str]:
    """The processor seconds of the command and all its children, and what it printed."""
    environment = {name: value for name, value in os.environ.items() if name != "MARGINLAB_DATA"}
    environment |= {"PYTHONPATH": str(checkout.resolve() / "src"), "CUDA_VISIBLE_DEVICES": ""}
    before = childrens_seconds()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return childrens_seconds() - before, done.stdout + done.stderr


def marginlab(checkout: Path, folder: Path, *arguments: str | Path) -> tuple[float, str]:
    return python(checkout, folder, "-c", "from marginlab.cli import app; app()", *arguments)


def snakemake(checkout: Path, folder: Path, *arguments: str) -> tuple[float, str]:
    return python(checkout, folder, "-m", "snakemake", *arguments)


def childrens_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
