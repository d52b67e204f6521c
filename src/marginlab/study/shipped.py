"""Where the Snakefile, the rules and the profiles are."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def workflow_root() -> Path:
    """The wheel carries a copy of them. In a checkout they lie at its root."""
    copy = _PACKAGE / "_shipped"
    return copy if copy.is_dir() else _PACKAGE.parents[1]
