"""A fitted baseline, and its file."""

import zipfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from marginlab._errors import InputError
from marginlab.methods.estimator import FittedEstimator
from marginlab.methods.work import dense, flat


@dataclass(frozen=True)
class Inputs:
    """How rows reach the estimator. `scaler` is a fitted StandardScaler, or None."""

    scaler: Any
    stay_sparse: bool

    def __call__(self, X: Any) -> Any:
        X = flat(X) if self.stay_sparse else dense(flat(X))
        return X if self.scaler is None else self.scaler.transform(X)


@dataclass(frozen=True)
class FittedBaseline(FittedEstimator):
    prepare: Inputs
    width: int
    trusted: Sequence[str]
    faults: Callable[[], AbstractContextManager[None]] = nullcontext

    @property
    def n_inputs(self) -> int:
        return self.width

    def inputs(self, X: Any) -> Any:
        return self.prepare(X)

    def decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        with self.faults():
            return super().decide(X)

    def save(self, path: Path) -> None:
        import skops.io

        parts = {"estimator": self.estimator, **vars(self.prepare), "width": self.width}
        content = skops.io.dumps(parts, compression=zipfile.ZIP_DEFLATED)
        _require_trusted(content, self.trusted)
        path.write_bytes(content)

    @classmethod
    def load(cls, path: Path, trusted: Sequence[str]) -> Self:
        import skops.io

        content = path.read_bytes()
        _require_trusted(content, trusted)
        parts = skops.io.loads(content, trusted=list(trusted))
        return cls(parts["estimator"], Inputs(parts["scaler"], parts["stay_sparse"]), parts["width"], trusted)


def _require_trusted(content: bytes, trusted: Sequence[str]) -> None:
    import skops.io

    if others := sorted(set(skops.io.get_untrusted_types(data=content)) - set(trusted)):
        raise InputError(
            f"a model file cannot hold {', '.join(others)}, since opening it could run any code. Such a "
            "classifier can still be compared in a study."
        )
