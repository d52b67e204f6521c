"""Compare AMM and GAMM on the weights data, in BudgetedSVM and here, on the same rows and with the same λ."""

import argparse
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import dump_svmlight_file
from svm import run_peer
from svm_common import PAPER, Split, print_header, print_row

from marginlab.datasets import make_weights
from marginlab.svm import GAMMClassifier, select_alpha

SETTINGS = ((5, 50), (20, 50), (50, 50), (20, 10), (20, 200))
# Without duplication GAMM is AMM, which the paper prunes less strongly.
METHODS = {"AMM": {"clone_prob": 0, "prune_strength": 10}, "GAMM": {}}
TRAINING_ROWS, TEST_ROWS = 15_000, 5_000


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("peer", type=Path, help="the BudgetedSVM folder, built with its own Makefile")
    arguments.add_argument("--repeats", type=int, default=3)
    options = arguments.parse_args()
    print_header(
        "D", "Planes", *(f"{name}, {where}" for name in METHODS for where in ("BudgetedSVM", "ours"))
    )
    with TemporaryDirectory() as scratch:
        for features, planes in SETTINGS:
            errors = compare(features, planes, options.peer, options.repeats, Path(scratch))
            print_row([features, planes, *(f"{mean(each):.2f} ± {stdev(each):.2f}" for each in errors)])


def compare(features: int, planes: int, peer: Path, repeats: int, scratch: Path) -> list[list[float]]:
    X, y = make_weights(TRAINING_ROWS + TEST_ROWS, n_features=features, n_weights=planes, random_state=0)
    split = Split(X[:TRAINING_ROWS], y[:TRAINING_ROWS], X[TRAINING_ROWS:], y[TRAINING_ROWS:])
    # BudgetedSVM seeds itself with the clock's second, so each repeat gets the rows in another order.
    files = [scratch / f"train-{seed}.svm" for seed in range(repeats)]
    for seed, file in enumerate(files):
        order = np.random.default_rng(seed).permutation(TRAINING_ROWS)
        dump_svmlight_file(split.X[order].astype(np.float64), split.y[order], str(file), zero_based=False)
    errors = []
    for changes in METHODS.values():
        model = GAMMClassifier(**PAPER, **changes, random_state=0)
        model.set_params(alpha=select_alpha(model, split.X, split.y, n_jobs=1).alpha)
        trainer = peer / "bin" / "budgetedsvm-train"
        errors.append([run_peer(trainer, model, file, split, scratch).error for file in files])
        errors.append(
            [split.error(model.set_params(random_state=seed).fit(*split[:2])) for seed in range(repeats)]
        )
    return errors


if __name__ == "__main__":
    main()
