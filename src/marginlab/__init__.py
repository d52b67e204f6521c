"""Margin-bound neural nets, multi-hyperplane machines, and the studies that compare them."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from marginlab.report.notebook import Study

__version__ = "0.2.0"
__all__ = ["load_study", "snakefile"]


def load_study(folder: str | Path = ".", study: str | None = None) -> "Study":
    """A study's results so far, for a notebook. Nothing is trained, and the report need not exist.

    Args:
        folder: The study folder, which holds `params.yaml`.
        study: A study in that file, instead of the one that it names.

    Returns:
        An object with the data frames `summary`, `runs` and `curves`, and with `predictions(run_id)`.
    """
    from marginlab.report.notebook import open_study

    return open_study(Path(folder), study)


def snakefile() -> str:
    """The path of the workflow, for a study folder's Snakefile to include."""
    from marginlab.study.shipped import workflow_root

    return str(workflow_root() / "Snakefile")
