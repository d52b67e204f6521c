"""Time and peak memory of GAMM on generated files shaped like rcv1. Needs Linux, and 2 GB in TMPDIR."""

import argparse
import multiprocessing
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from svm_common import cpu_seconds, print_header, print_row

from marginlab.readers.libsvm.rows import read_libsvm
from marginlab.svm import GAMMClassifier, fit_file

N_FEATURES, DRAWS_PER_ROW, ROWS_PER_WRITE = 47_236, 91, 10_000


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rows", type=int, default=677_399)
    # A budget that both lengths fill makes the models equally large, which leaves only the file's effect.
    arguments.add_argument("--max-planes", type=int, nargs="+", default=[50, 500])
    options = arguments.parse_args()
    print_header("Method", "Rows", "Pairs a row", "File, MB", "max_planes", "Planes", "CPU, s", "Peak, MB")
    streamed = [(stream, budget) for budget in options.max_planes]
    in_memory = (read_and_fit, max(options.max_planes))
    with TemporaryDirectory() as name:
        path = Path(name, "train.svm")
        for rows, cases in ((options.rows // 10, streamed), (options.rows, [*streamed, in_memory])):
            pairs = write_documents(path, rows)
            for method, budget in cases:
                with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
                    figures = fresh_process.apply(measure, (method, budget, path))
                size = path.stat().st_size // 10**6
                print_row([method.__name__, f"{rows:,}", round(pairs / rows), size, budget, *figures])


def stream(model: GAMMClassifier, path: Path) -> None:
    fit_file(model, path, min_features=N_FEATURES)


def read_and_fit(model: GAMMClassifier, path: Path) -> None:
    data = read_libsvm(path, n_features=N_FEATURES)
    model.fit(data.X, data.y)


def measure(method: Callable[[GAMMClassifier, Path], None], budget: int, path: Path) -> list[object]:
    GAMMClassifier(random_state=0).fit(sparse.eye_array(4, format="csr"), [0, 1, 0, 1])  # loads the kernels
    model = GAMMClassifier(alpha=1e-5, epochs=5, max_planes=budget, random_state=0)
    seconds, _ = cpu_seconds(method, model, path)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    return [model.n_planes_, f"{seconds:.1f}", peak // 10**6]


def write_documents(path: Path, n_rows: int) -> int:
    """Unit rows with Zipf-like word frequencies, labelled by a hidden plane. Returns the number of pairs."""
    random = np.random.default_rng(0)
    plane, n_pairs = random.normal(size=N_FEATURES + 1), 0
    with path.open("wb") as file:
        for start in range(0, n_rows, ROWS_PER_WRITE):
            shape = (min(ROWS_PER_WRITE, n_rows - start), DRAWS_PER_ROW)
            words = np.sort(((N_FEATURES + 1) ** random.random(shape)).astype(int))
            distinct = np.diff(words, prepend=0) > 0
            values = random.uniform(0.2, 1, shape) * distinct
            values /= np.linalg.norm(values, axis=1, keepdims=True)
            file.write(as_text((values * plane[words]).sum(axis=1) > 0, words, values))
            n_pairs += int(distinct.sum())
    return n_pairs


def as_text(labels: np.ndarray, indices: np.ndarray, values: np.ndarray) -> bytes:
    """Fixed-width pairs, since formatting 50 million numbers one by one takes longer than the training."""
    pairs = np.tile(np.frombuffer(b" 00000:0.000000", np.uint8), (*indices.shape, 1))
    for numbers, columns in ((indices, range(5, 0, -1)), ((values * 10**6).astype(int), range(14, 8, -1))):
        for place, column in enumerate(columns):
            pairs[..., column] += (numbers // 10**place % 10).astype(np.uint8)
    pairs[values == 0] = 0
    ends = np.full(len(labels), ord("\n"), np.uint8)
    lines = np.column_stack([labels.astype(np.uint8) + ord("0"), pairs.reshape(len(labels), -1), ends])
    return lines[lines > 0].tobytes()


if __name__ == "__main__":
    main()
