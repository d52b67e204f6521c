"""Names the files and folders of a study, relative to the folder that it runs in."""

import os
from pathlib import Path

SETTINGS = Path("params.yaml")

DOWNLOADS = Path("data/raw")
PREPARED = Path("data/prepared")
SPLITS = Path("data/splits")
DATA_MANIFEST = Path("data/manifest.json")
RUNS = Path("results/runs")
IMPORTS = Path("results/imports")
FORGOTTEN = Path("results/forgotten")
JOBS = Path("results/jobs")
EXPERIMENTS = Path("results/experiments")
LOGS = Path("logs")
TENSORBOARD = LOGS / "tensorboard"
REPORTS = Path("reports")
SUMMARY_FILES = ("summary.csv", "runs.csv", "comparisons.csv", "ranks.csv", "curves.csv", "metrics.json")
REPORT_FILES = (*SUMMARY_FILES, "report.tex", "index.html")
# The PDF is not among the files above, because it is written only where LaTeX is installed.
REPORT_PDF = "report.pdf"
REPORT_FOLDERS = ("tables", "figures")

# Everything below can be deleted whenever no study is running.
SCRATCH = Path(".marginlab")
TASKS = SCRATCH / "tasks"
PLAN = TASKS / "plan.json"
CONFIG = TASKS / "config.pickle"
DOWNLOADED = SCRATCH / "downloaded"
TRAINED = SCRATCH / "trained"
RUNNING = SCRATCH / "running"
STAMPS = SCRATCH / "stamps"
LOCKS = SCRATCH / "locks"
CHECKPOINTS = SCRATCH / "checkpoints"
SHAPES = SCRATCH / "shapes"
CHECKSUMS = SCRATCH / "checksums.json"


def home() -> Path:
    """Return the study's original folder, which is usually the current one.

    `dvc exp run --temp` works in a copy of that folder, which lacks everything that git ignores.
    """
    copy = (
        next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".dvc").is_dir()), None)
        if "DVC_ROOT" in os.environ
        else None
    )
    if copy is None or copy == Path(os.environ["DVC_ROOT"]).resolve():
        return Path()
    return Path(os.environ["DVC_ROOT"]) / Path.cwd().relative_to(copy)


def backups() -> Path:
    return home() / SCRATCH / "spare-runs"


def prepared(data_id: str) -> Path:
    return PREPARED / f"{data_id}.npz"


def split(split_id: str) -> Path:
    return SPLITS / f"{split_id}.npz"


def split_listing(job_id: str) -> Path:
    return SPLITS / f"{job_id}.txt"


def download_listing(data_id: str) -> Path:
    return DOWNLOADED / f"{data_id}.txt"


def experiment_runs(study: str, experiment: str) -> Path:
    return EXPERIMENTS / study / f"{experiment}.csv"


def record(run_id: str) -> Path:
    return RUNS / run_id / "record.json"


def task(task_id: str) -> Path:
    """Return the path of a job's task file, which `running.task_files` writes and reads."""
    return TASKS / f"{task_id}.json"


def stamp(study: str, product: str) -> Path:
    return STAMPS / study / f"{product}.json"


def headline(study: str) -> Path:
    """Return the path of the short summary that is printed when a study ends."""
    return STAMPS / f"{study}.txt"


def workflow_root() -> Path:
    """Return the folder that holds `workflow/` and `profiles/`, in an installed wheel or in a checkout."""
    package = Path(__file__).parents[1]
    return copy if (copy := package / "_shipped").is_dir() else package.parents[1]
