"""Time GAMM against a BudgetedSVM build, on one thread with the same files and settings."""

import bz2
import json
import subprocess
from pathlib import Path
from statistics import geometric_mean, mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import checkouts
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
# Prints the least of seven times, and a checksum of the planes.
TIMED_FIT = """
import json, sys, time, zlib
from marginlab.svm import GAMMClassifier, fit_file
model, times = GAMMClassifier(**json.loads(sys.argv[2])), []
for _ in range(7):
    start = time.process_time()
    fit_file(model, sys.argv[1])
    times.append(time.process_time() - start)
print(min(times), zlib.crc32(model.coef_.tobytes()))
"""


class Run(NamedTuple):
    seconds: float
    planes: int
    error: float


def main() -> None:
    arguments = parser(__doc__, (*DENSE_SETS, "sector"))
    arguments.add_argument("peer", type=Path, help="the BudgetedSVM folder, built with its own Makefile")
    arguments.add_argument("--repeats", type=int, default=3)
    arguments.add_argument("--beside", type=Path, metavar="CHECKOUT", help="another checkout to time too")
    options = arguments.parse_args()
    trainer = options.peer / "bin" / "budgetedsvm-train"
    if not trainer.is_file():
        arguments.error(f"{trainer} does not exist: run make in {options.peer}.")

    speedups = {}
    columns = [
        "Set",
        "λ",
        "Peer, s",
        "Ours, s",
        "Ratio",
        "Our command, s",
        "Planes, peer / ours",
        "Error %, peer / ours",
    ]
    print_header(*columns, *(["Gain over the other checkout"] if options.beside else []))
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for dataset in options.sets:
            speedups[dataset] = compare(
                dataset, options.data, trainer, options.repeats, scratch, options.beside
            )
        if set(DENSE_SETS) <= speedups.keys():
            print(f"\nGeometric mean of the dense sets: {geometric_mean(map(speedups.get, DENSE_SETS)):.1f}×")


def compare(
    dataset: str, data: Path, trainer: Path, repeats: int, scratch: Path, beside: Path | None
) -> float:
    train_file, test_file = plain_files(dataset, data, scratch)
    split = read_split(train_file, test_file)
    model = GAMMClassifier(**PAPER, random_state=0)
    # This also loads the kernels.
    model.set_params(alpha=select_alpha(model, split.X, split.y, n_jobs=1).alpha)
    theirs, ours, commands = [], [], []
    for seed in range(repeats):
        theirs.append(run_peer(trainer, model, train_file, split, scratch))
        command = ["budgetedsvm", "train", *flags_of(model), train_file, scratch / "our.model"]
        commands.append(checkouts.marginlab(checkouts.THIS, scratch, *command)[0])
        seconds, _ = cpu_seconds(fit_file, model.set_params(random_state=seed), train_file)
        ours.append(Run(seconds, model.n_planes_, split.error(model)))
    times = [median(run.seconds for run in runs) for runs in (theirs, ours)]
    planes = " / ".join(f"{mean(run.planes for run in runs):.0f}" for runs in (theirs, ours))
    errors = " / ".join(f"{mean(run.error for run in runs):.2f}" for runs in (theirs, ours))
    speedup, gain = times[0] / times[1], [gain_over(beside, model, train_file)] if beside else []
    print_row(
        [
            dataset,
            model.alpha,
            f"{times[0]:.2f}",
            f"{times[1]:.3f}",
            f"{speedup:.1f}×",
            f"{median(commands):.2f}",
            planes,
            errors,
            *gain,
        ]
    )
    return speedup


def gain_over(other: Path, model: GAMMClassifier, train_file: Path) -> str:
    def timed(checkout: Path) -> list[float]:
        arguments = "-c", TIMED_FIT, train_file, json.dumps(model.get_params())
        return list(map(float, checkouts.python(checkout, train_file.parent, *arguments)[1].split()))

    ours, theirs = np.min([[timed(checkouts.THIS), timed(other)] for _ in range(2)], axis=0)
    return f"{theirs[0] / ours[0]:.2f}×, {'the same' if ours[1] == theirs[1] else 'other'} bits"


def flags_of(model: GAMMClassifier) -> list[str]:
    return ["-A", "2", *(word for flag, name in FLAGS.items() for word in (flag, str(getattr(model, name))))]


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
    seconds = command_seconds([trainer, *flags_of(like), train_file, scratch / "peer.model"])
    model = load_model(scratch / "peer.model")
    return Run(seconds, model.n_planes_, split.error(model))


def command_seconds(command: list[str | Path]) -> float:
    before = checkouts.childrens_seconds()
    subprocess.run(command, check=True)
    return checkouts.childrens_seconds() - before


if __name__ == "__main__":
    main()
