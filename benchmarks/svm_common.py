"""What the SVM benchmarks share: the data sets, the paper's settings, clocks and tables."""

import argparse
import os
import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from marginlab.readers.libsvm.rows import read_libsvm

T = TypeVar("T")

FILES = {
    "usps": ("usps.bz2", "usps.t.bz2"),
    "letter": ("letter.scale", "letter.scale.t"),
    "ijcnn1": ("ijcnn1.bz2", "ijcnn1.t.bz2"),
    "a9a": ("a9a", "a9a.t"),
    "sector": ("sector.scale.bz2", "sector.t.scale.bz2"),
}
# The estimators' other defaults are the paper's already.
PAPER: dict[str, Any] = {"average": 0, "scale": False}


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any

    def dense(self) -> "Split":
        return self._replace(X=self.X.toarray(), X_test=self.X_test.toarray())

    def error(self, model: Any) -> float:
        """On the test rows, in percent."""
        return 100 * float((model.predict(self.X_test) != self.y_test).mean())


def parser(description: str | None, sets: Sequence[str] = ()) -> argparse.ArgumentParser:
    """A command line that takes the data folder and, if there is a choice, the sets to run."""
    arguments = argparse.ArgumentParser(description=description)
    folder = os.environ.get("MARGINLAB_DATA")
    arguments.add_argument(
        "--data", type=Path, default=folder, required=not folder, help="holds <set>/<official file name>"
    )
    if sets:
        arguments.add_argument("--sets", nargs="*", choices=sets, default=sets)
    return arguments


def paths(folder: Path, name: str) -> list[Path]:
    return [folder / name / file for file in FILES[name]]


def read_split(train_file: Path, test_file: Path) -> Split:
    train = read_libsvm(train_file)
    test = read_libsvm(test_file, index_base=train.index_base)
    test.X.resize(test.X.shape[0], train.X.shape[1])
    return Split(train.X, train.y, test.X, test.y)


def cpu_seconds(work: Callable[..., T], *arguments: Any) -> tuple[float, T]:
    """User and system time of all threads, which other programs disturb less than they do wall time."""
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def print_header(*columns: str) -> None:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    print(f"\n{model[1] if model else platform.machine()}, {os.cpu_count()} cores\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
