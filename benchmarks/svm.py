"""Time GAMM against a BudgetedSVM build, on one thread with the same files and settings."""

import bz2
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from sklearn.datasets import dump_svmlight_file
from svm_common import PAPER, Split, cpu_seconds, parser, paths, print_header, print_row, read_split

from marginlab.datasets import make_checkerboard
from marginlab.svm import GAMMClassifier, fit_file, load_model, select_alpha

DENSE_SETS = ("4x4", "usps", "letter", "ijcnn1")
FLAGS = {
    "-L": "alpha",
    "-e": "epochs",
    "-B": "max_planes",
    "-k": "prune_every",
    "-c": "prune_strength",
    "-C": "clone_prob",
    "-y": "clone_decay",
}
SMALL_FIT = """
import sys
from marginlab.svm import GAMMClassifier, fit_file
fit_file(GAMMClassifier(), sys.argv[1])
assert "torch" not in sys.modules
"""


class Run(NamedTuple):
    seconds: float
    planes: int
    error: float


def main() -> None:
    arguments = parser(__doc__, (*DENSE_SETS, "sector"))
    arguments.add_argument("peer", type=Path, help="the BudgetedSVM folder, built with its own Makefile")
    arguments.add_argument("--repeats", type=int, default=3)
    options = arguments.parse_args()
    trainer = options.peer / "bin" / "budgetedsvm-train"
    if not trainer.is_file():
        arguments.error(f"{trainer} does not exist: run make in {options.peer}.")

    speedups = {}
    print_header("Set", "λ", "Peer, s", "Ours, s", "Speed-up", "Planes, peer / ours", "Error %, peer / ours")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for dataset in options.sets:
            speedups[dataset] = compare(dataset, options.data, trainer, options.repeats, scratch)
        if set(DENSE_SETS) <= speedups.keys():
            print(f"\nGeometric mean of the dense sets: {geometric_mean(map(speedups.get, DENSE_SETS)):.1f}×")
        time_start_up(scratch)


def compare(dataset: str, data: Path, trainer: Path, repeats: int, scratch: Path) -> float:
    train_file, test_file = plain_files(dataset, data, scratch)
    split = read_split(train_file, test_file)
    model = GAMMClassifier(**PAPER, random_state=0)
    # This also loads the kernels, which `time_start_up` accounts for.
    model.set_params(alpha=select_alpha(model, split.X, split.y, n_jobs=1).alpha)
    theirs, ours = [], []
    for seed in range(repeats):
        theirs.append(run_peer(trainer, model, train_file, split, scratch))
        seconds, _ = cpu_seconds(fit_file, model.set_params(random_state=seed), train_file)
        ours.append(Run(seconds, model.n_planes_, split.error(model)))
    times = [median(run.seconds for run in runs) for runs in (theirs, ours)]
    planes = " / ".join(f"{mean(run.planes for run in runs):.0f}" for runs in (theirs, ours))
    errors = " / ".join(f"{mean(run.error for run in runs):.2f}" for runs in (theirs, ours))
    speedup = times[0] / times[1]
    print_row([dataset, model.alpha, f"{times[0]:.2f}", f"{times[1]:.3f}", f"{speedup:.1f}×", planes, errors])
    return speedup


def plain_files(dataset: str, data: Path, scratch: Path) -> list[Path]:
    """The training and test file, uncompressed because the peer reads nothing else."""
    files = [scratch / "train.svm", scratch / "test.svm"]
    if dataset == "4x4":
        for seed, (file, n_rows) in enumerate(zip(files, (15_000, 5_000), strict=True)):
            X, y = make_checkerboard(n_rows, random_state=seed)
            dump_svmlight_file(X.astype(np.float64).round(6), y, str(file), zero_based=False)
    else:
        for file, source in zip(files, paths(data, dataset), strict=True):
            content = source.read_bytes()
            file.write_bytes(bz2.decompress(content) if source.suffix == ".bz2" else content)
    return files


def run_peer(trainer: Path, like: GAMMClassifier, train_file: Path, split: Split, scratch: Path) -> Run:
    flags = [word for flag, name in FLAGS.items() for word in (flag, str(getattr(like, name)))]
    seconds = command_seconds([trainer, "-A", "2", *flags, train_file, scratch / "peer.model"])[0]
    model = load_model(scratch / "peer.model")
    return Run(seconds, model.n_planes_, split.error(model))


def command_seconds(command: list[str | Path], **environment: str) -> tuple[float, float]:
    """CPU and wall time."""
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run(command, check=True, env=os.environ | environment)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, time.perf_counter() - wall


def time_start_up(scratch: Path) -> None:
    X, y = make_checkerboard(1_000, random_state=0)
    dump_svmlight_file(X, y, str(scratch / "small.svm"), zero_based=False)

    def run(script: str) -> tuple[float, float]:
        # An installed package has its bytecode cached.
        caches = {"NUMBA_CACHE_DIR": str(scratch / "cache"), "PYTHONDONTWRITEBYTECODE": ""}
        return command_seconds([sys.executable, "-c", script, scratch / "small.svm"], **caches)

    first = run(SMALL_FIT)
    fits, imports = np.min([(run(SMALL_FIT), run("import sklearn.base")) for _ in range(7)], axis=0)
    print_header("A new process", "CPU, s", "Wall, s")
    for name, times in (
        ("Compiles, reads and fits 1,000 rows", first),
        ("The same with cached kernels, best of 7", fits),
        ("Only imports scikit-learn, best of 7", imports),
    ):
        print_row([name, *(f"{seconds:.1f}" for seconds in times)])


if __name__ == "__main__":
    main()
