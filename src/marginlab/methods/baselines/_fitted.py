"""A fitted baseline, and its file."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from marginlab._errors import InputError
from marginlab._user_code import blaming
from marginlab.methods.estimator import FittedEstimator
from marginlab.methods.work import OtherVersion, dense, flat

_DENSE_VALUES_AT_ONCE = 2**24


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
    labels: np.ndarray | None = None
    """What the estimator was given in place of each class's index."""

    @property
    def classes(self) -> np.ndarray:
        return np.sort(self._indices(self.estimator.classes_))

    @property
    def n_inputs(self) -> int:
        return self.width

    def inputs(self, X: Any) -> Any:
        return self.prepare(X)

    def scores(self, X: Any) -> np.ndarray:
        # Sparse rows are made dense a few at a time.
        step = X.shape[0] if self.prepare.stay_sparse else 1 + _DENSE_VALUES_AT_ONCE // self.width
        with self.faults():
            of_piece = super().scores
            scores = np.concatenate(
                [of_piece(X[first : first + step]) for first in range(0, X.shape[0], step)]
            )
        order = self._indices(self.estimator.classes_).argsort()
        if scores.shape[1:] != order.shape:
            raise InputError(f"a classifier of {len(order)} classes gave scores of shape {scores.shape}.")
        return scores[:, order]

    def decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.scores(X), self.predict(X)

    def predict(self, X: Any) -> np.ndarray:
        with self.faults():
            return self._indices(self.estimator.predict(self.inputs(X)))

    def _indices(self, labels: Any) -> np.ndarray:
        if self.labels is None:
            return np.asarray(labels).ravel()
        index = {label: at for at, label in enumerate(self.labels.tolist())}
        return np.array([index[label] for label in np.asarray(labels).ravel().tolist()], np.int64)

    def save(self, path: Path) -> None:
        """A file for skops. Its comment has scikit-learn's version, which can thus be read first."""
        import sklearn
        import skops.io

        parts = {
            "estimator": self.estimator,
            **vars(self.prepare),
            "width": self.width,
            "labels": self.labels,
        }
        with blaming(f"a model file cannot hold this {type(self.estimator).__name__}"):
            content = skops.io.dumps(parts, compression=zipfile.ZIP_DEFLATED)
        _require_trusted(content, self.trusted)
        path.write_bytes(content)
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = sklearn.__version__.encode()

    @classmethod
    def load(cls, path: Path, trusted: Sequence[str]) -> Self:
        import skops.io

        from marginlab.methods.baselines._trees import check_trees

        content = path.read_bytes()
        with _minding_the_version(path):
            _require_trusted(content, trusted)
            parts = skops.io.loads(content, trusted=list(trusted))
            check_trees(parts)
        inputs, faults = (
            Inputs(parts["scaler"], parts["stay_sparse"]),
            partial(blaming, "the classifier failed"),
        )
        return cls(parts["estimator"], inputs, parts["width"], trusted, faults, parts.get("labels"))


@contextmanager
def _minding_the_version(path: Path) -> Iterator[None]:
    """scikit-learn keeps no promise about another version's objects, and would warn once for each class."""
    import sklearn
    from sklearn.exceptions import InconsistentVersionWarning

    with zipfile.ZipFile(path) as archive:
        saved = archive.comment.decode("ascii")
    if saved == sklearn.__version__:
        yield
        return
    if not re.fullmatch(r"[\w.+]+", saved):
        raise ValueError("it names no version of scikit-learn")
    versions = f"the classifier was saved with scikit-learn {saved}, and this is {sklearn.__version__}"
    advice = f"Fit it again, or install scikit-learn=={saved}."
    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            yield
    except Exception:
        raise OtherVersion(f"{versions}, which cannot open it. {advice}") from None
    warnings.warn(f"{versions}, so it may fail or predict otherwise. {advice}", stacklevel=1)


def _require_trusted(content: bytes, trusted: Sequence[str]) -> None:
    import skops.io

    if others := sorted(set(skops.io.get_untrusted_types(data=content)) - set(trusted)):
        raise InputError(
            f"a model file cannot hold {', '.join(others)}, since opening it could run any code. Such a "
            "classifier can still be compared in a study."
        )
