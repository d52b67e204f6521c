"""Where a study keeps its files, relative to the folder it runs in."""

from pathlib import Path

SETTINGS = Path("params.yaml")

DOWNLOADS = Path("data/raw")
PREPARED = Path("data/prepared")
SPLITS = Path("data/splits")
DATA_MANIFEST = Path("data/manifest.json")
RUNS = Path("results/runs")
REPORTS = Path("reports")

# Everything below can be deleted whenever no study is running.
SCRATCH = Path(".marginlab")
TASKS = SCRATCH / "tasks"
DONE = SCRATCH / "done"
STAMPS = SCRATCH / "stamps"
LOCKS = SCRATCH / "locks"
CHECKPOINTS = SCRATCH / "checkpoints"
CHECKSUMS = SCRATCH / "checksums.json"


def prepared(data_id: str) -> Path:
    return PREPARED / f"{data_id}.npz"


def split(split_id: str) -> Path:
    return SPLITS / f"{split_id}.npz"


def record(run_id: str) -> Path:
    return RUNS / run_id / "record.json"


def task(task_id: str) -> Path:
    return TASKS / f"{task_id}.json"
