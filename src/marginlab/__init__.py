"""Margin-bound neural nets, multi-hyperplane machines, and the studies that compare them."""

__version__ = "0.2.0"
__all__ = ["snakefile"]


def snakefile() -> str:
    """The path of the workflow, for a study folder's Snakefile to include."""
    from marginlab.study.shipped import workflow_root

    return str(workflow_root() / "Snakefile")
