"""Time whole commands from start to exit, in processor seconds: a report, `predict`, and a first `quick`.

The report is of 125 small nets with three metrics, on 10,000 generated test rows of ten classes. With
--beside, the other checkout trains them and fits the model, so that both read the same files. The first run
is timed by the clock, on two cores, and needs --mnist.
"""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import checkouts
import numpy as np
from overhead import write_table

SETTINGS = """
version: 1
study: own
datasets:
  blobs: {path: ../train.npz, test_path: ../test.npz}
studies:
  own:
    title: Title 0
    experiments:
      sizes:
        title: Heading 0
        datasets: [blobs]
        methods: [ce, ce+lm, ce+do, mh, mh+lm]
        sweep: {count: [50, 100, 200, 400, 800]}
        repeats: 5
        metrics: [accuracy, f1_macro, ece]
        nets: {network: mlp, epochs: 10, stack: 25}
"""
ROUNDS = 3


def write_blobs(folder: Path) -> None:
    random = np.random.default_rng(0)
    centres = random.normal(size=(10, 20))
    for name, rows in (("train", 2_000), ("test", 10_000)):
        y = np.arange(rows) % 10
        np.savez(folder / name, X=(centres[y] + 2 * random.normal(size=(rows, 20))).astype(np.float32), y=y)


def report_from_nothing(checkout: Path, folder: Path) -> float:
    shutil.rmtree(study := folder / "timed", ignore_errors=True)
    shutil.copytree(folder / "trained", study)
    return checkouts.marginlab(checkout, study, "report")[0]


def report_after_new_titles(checkout: Path, folder: Path) -> float:
    report_from_nothing(checkout, folder)
    (folder / "timed/params.yaml").write_text(SETTINGS.replace(" 0\n", " 1\n"))
    return checkouts.marginlab(checkout, folder / "timed", "report")[0]


def predict(checkout: Path, folder: Path) -> float:
    return checkouts.marginlab(checkout, folder, "predict", "table.csv", "--model", "table.model")[0]


def first_run_wait(checkout: Path, folder: Path) -> float:
    """How much longer `quick` takes by the clock without any compiled kernels than with them."""
    seconds = []
    with tempfile.TemporaryDirectory(dir=folder) as name:
        os.environ["NUMBA_CACHE_DIR"] = str(Path(name, "kernels"))
        for study in (Path(name, "first"), Path(name, "second")):
            checkouts.marginlab(checkout, study.parent, "init", study.name)
            shutil.copytree(folder / "mnist", study / "data/raw/mnist")
            start = time.perf_counter()
            checkouts.snakemake(checkout, study, "--cores", "2", "--config", "study=quick")
            seconds.append(time.perf_counter() - start)
        del os.environ["NUMBA_CACHE_DIR"]
    return seconds[0] - seconds[1]


def compare(job: Callable[[Path, Path], float], others: list[Path], folder: Path, rounds: int) -> None:
    times = [[job(each, folder) for each in (checkouts.THIS, *others)] for _ in range(rounds)]
    ours, *theirs = map(statistics.median, zip(*times, strict=True))
    beside = "".join(f" against {each:.2f} s, or {ours / each:.2f} times" for each in theirs)
    print(f"{job.__name__.replace('_', ' ')}: {ours:.2f} s{beside}", flush=True)


def main() -> None:
    parser = checkouts.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=["report", "predict"], default=["report", "predict"])
    parser.add_argument("--mnist", type=Path, help="MNIST's folder, to time only the first run")
    options = parser.parse_args()
    others = [options.beside] if options.beside else []
    writer = options.beside or checkouts.THIS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.mnist:
            shutil.copytree(options.mnist, folder / "mnist")
            compare(first_run_wait, others, folder, 1)
            return
        if "predict" in options.only:
            write_table(folder / "table.csv")
            checkouts.marginlab(writer, folder, "fit", "table.csv", "--model", "table.model")
            compare(predict, others, folder, 3 * ROUNDS)
        if "report" in options.only:
            write_blobs(folder)
            (trained := folder / "trained").mkdir()
            (trained / "params.yaml").write_text(SETTINGS)
            checkouts.marginlab(writer, trained, "train")
            shutil.rmtree(trained / "reports", ignore_errors=True)
            for job in (report_from_nothing, report_after_new_titles):
                compare(job, others, folder, ROUNDS)


if __name__ == "__main__":
    main()
