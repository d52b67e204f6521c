"""Writes and reads a run's scores on its test rows, from which a new metric is computed without training.

They are stored in `scores.npz`, beside the run's record.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._archives import require_version
from marginlab._files import file_digest
from marginlab.methods.work import ScoreKind
from marginlab.study import paths
from marginlab.study.store.records import SCORES, Record

FORMAT_VERSION = 1
# Scores are rounded to float16's precision, but keep float32's range, since margins can exceed 65,504.
_DROPPED_BITS = 13


@dataclass(frozen=True)
class Scores:
    """A classifier's output on the test rows.

    `scores` has a row for each test row and a column for each class. `y_true` and `predicted` hold indices of
    those columns. `groups` says which rows belong together, such as one patient's.
    """

    scores: np.ndarray
    y_true: np.ndarray
    predicted: np.ndarray
    kind: ScoreKind
    groups: np.ndarray | None = None

    @cached_property
    def softmax(self) -> np.ndarray:
        odds = np.exp(self.scores.astype(np.float64) - self.scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def as_stored(self) -> "Scores":
        """Probabilities are not rounded, since those near 1 differ very little."""
        scores = np.ascontiguousarray(self.scores, "<f4")
        return replace(self, scores=scores if self.kind == "probabilities" else _rounded(scores))


def write_scores(found: Scores, path: Path) -> None:
    scores = found.as_stored().scores
    # If a binary classifier's two columns are each other's negatives, only one is stored.
    mirrored = scores.shape[1] == 2 and np.array_equal(scores[:, 0], -scores[:, 1])
    stored = np.ascontiguousarray(scores[:, 1:] if mirrored else scores)
    small = np.min_scalar_type(scores.shape[1])
    # A prediction is stored only where it is not the class with the highest score.
    overruled = np.flatnonzero(found.predicted != scores.argmax(axis=1))
    groups: dict[str, Any] = {} if found.groups is None else {"groups": found.groups.astype("<i4")}
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            format=FORMAT_VERSION,
            kind=found.kind,
            # The floats' first bytes come first, then their second bytes and so on, which compresses far
            # better.
            byte_planes=np.ascontiguousarray(stored[..., None].view(np.uint8).T),
            y_true=found.y_true.astype(small),
            overruled=np.stack([overruled, found.predicted[overruled]]),
            **groups,
        )


def scores_checksum(record: Record, name: str | None = None) -> str | None:
    """Return the checksum of the run's scores, or None if they are missing or damaged."""
    path = _path(record, name)
    recorded = record["files"].get(path.name)
    return recorded if recorded and path.is_file() and file_digest(path) == recorded else None


def read_scores(record: Record, name: str | None = None) -> Scores | None:
    """Return the run's scores, or None if they are missing or damaged."""
    if not scores_checksum(record, name):
        return None
    path = _path(record, name)
    with np.load(path) as arrays:
        require_version(path, int(arrays["format"]), FORMAT_VERSION)
        scores = np.ascontiguousarray(arrays["byte_planes"].T).view("<f4")[..., 0]
        scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
        predicted, (rows, classes) = scores.argmax(axis=1), arrays["overruled"]
        predicted[rows] = classes
        kind: Any = arrays["kind"].item()
        return Scores(scores, arrays["y_true"].astype(np.int64), predicted, kind, arrays.get("groups"))


def _path(record: Record, name: str | None) -> Path:
    """A record that stands for one of the run's further tests names that test's file under `scores`."""
    return paths.record(record["id"]).with_name(name or record.get("scores", SCORES))


def _rounded(scores: np.ndarray) -> np.ndarray:
    """Round the scores, except in any row where that would change the best class."""
    bits = (scores.view("<u4") + np.uint32(1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS << _DROPPED_BITS
    rounded = np.where(np.isfinite(bits.view("<f4")), bits.view("<f4"), scores)
    return np.where((rounded.argmax(axis=1) == scores.argmax(axis=1))[:, None], rounded, scores)
