"""Peak memory and time of the workflow on generated stand-ins for rcv1 and mnist8m.

Each goes from its compressed file to the report, at a tenth of its size and then whole. The stand-ins have
rcv1's shape, and mnist8m's at a tenth of its rows. They repeat a few blocks of random rows, so their errors
mean nothing, and they are not the real sets. Needs Linux, and 5 GB in TMPDIR.
"""

import argparse
import bz2
import contextlib
import lzma
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import checkouts
import numpy as np
import psutil
from estimates import expected
from ruamel.yaml import YAML
from svm_common import print_header, print_row
from svm_scaling import as_text

from marginlab._files import file_digest
from marginlab.datasets.catalogue import SOURCES, SourceFile
from marginlab.study import paths
from marginlab.study.new_folder import start_study
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.params_file import load_settings

BLOCK_ROWS, DISTINCT_BLOCKS, LABEL_NOISE = 5_000, 4, 0.03


@dataclass(frozen=True)
class StandIn:
    """`rows` are those of its files, and `draws` give a row about as many values as the real ones have."""

    rows: tuple[int, ...]
    draws: int
    classes: int
    epochs: int
    compress: Callable[[bytes], bytes]


STAND_INS = {
    "rcv1": StandIn((677_399, 20_242), 91, 2, 5, bz2.compress),
    "mnist8m": StandIn((800_000,), 231, 10, 1, partial(lzma.compress, preset=0)),
}


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--only", nargs="+", choices=STAND_INS, default=list(STAND_INS))
    arguments.add_argument("--methods", nargs="+", default=["linear-svm", "gamm"])
    arguments.add_argument("--alphas", nargs="+", type=float, default=[1e-4, 1e-6])
    arguments.add_argument("--folds", type=int, default=2)
    arguments.add_argument("--repeats", type=int, default=1)
    options = arguments.parse_args()
    memory = "Largest process, MB", "All processes, MB"
    print_header(
        "Stand-in for",
        "Rows",
        "Prepared, MB",
        *memory,
        "Preparing, s",
        "The rest, s",
        "By the probe",
        "Calibrated",
    )
    for source in options.only:
        with tempfile.TemporaryDirectory() as name:
            earlier: list[Path] = []
            for divisor in (10, 1):
                folder = Path(name, str(divisor))
                start_study(folder)
                with contextlib.chdir(folder):
                    print_row([source, *measure(source, divisor, options, earlier)])
                earlier = list((folder / paths.RUNS).iterdir())


def measure(source: str, divisor: int, options: argparse.Namespace, earlier: list[Path]) -> list[object]:
    """`earlier` are the runs that calibrate the second estimate."""
    stand_in = STAND_INS[source]
    counts = [rows // divisor for rows in stand_in.rows]
    write_files(source, counts)
    rows = counts[0]
    svm = {"epochs": stand_in.epochs, "alpha": options.alphas, "folds": options.folds}
    experiment = {"title": f"Generated rows, not {source}", "datasets": [source], "methods": options.methods}
    # The count tells the plan how many rows there are, since it would expect those of the real set.
    experiment |= {"split": {"kind": "first", "count": rows}, "repeats": options.repeats, "svm": svm}
    studies = {"stand-in": {"experiments": {"stand-in": experiment}}}
    YAML().dump({"study": "stand-in", "data_dir": "local", "studies": studies}, paths.SETTINGS)

    plan, prepared = make_plan(load_settings(paths.SETTINGS)), paths.PREPARED.resolve()
    (preparing, rest), largest, together = zip(snakemake("data"), snakemake(), strict=True)
    assert (paths.REPORTS / "stand-in/tables/stand-in.tex").is_file()
    by_probe, calibrated = (expected(plan, runs, prepared).processor_seconds for runs in ([], earlier))
    size = sum(file.stat().st_size for file in prepared.iterdir()) / 1e6
    figures = (rows, size, max(largest), max(together), preparing, rest, by_probe)
    return [*(f"{figure:,.0f}" for figure in figures), f"{calibrated:,.0f}" if earlier else ""]


def snakemake(*targets: str) -> tuple[float, float, float]:
    """Processor seconds, the peak of the largest process, and the sampled peak of all of them together."""
    environment = os.environ | {"PYTHONPATH": str(checkouts.THIS / "src")}
    environment.pop("MARGINLAB_DATA", None)
    command = [sys.executable, "-m", "snakemake", *targets, "--cores", "1"]
    with Path("output.txt").open("w") as output:
        process = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
    together = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            together = max(together, sum(each.memory_info().rss for each in family))
        time.sleep(0.25)
    _, status, usage = ended
    if status:
        sys.exit(Path("output.txt").read_text())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1_024 / 1e6, together / 1e6


def write_files(source: str, counts: list[int]) -> None:
    """Compressed streams may be joined, so only the distinct blocks need compressing."""
    stand_in, features = STAND_INS[source], SOURCES[source].shape.features
    random = np.random.default_rng(0)
    planes, sums = random.normal(size=(features + 1, stand_in.classes)), ""

    def block(rows: int) -> bytes:
        share = random.random((rows, stand_in.draws))
        # Words follow Zipf's law, and pixels do not.
        indices = np.sort(((features + 1) ** share if features > 1_000 else 1 + features * share).astype(int))
        values = random.integers(50, 255, indices.shape) / 255 * (np.diff(indices, prepend=0) > 0)
        if features > 1_000:
            values /= np.linalg.norm(values, axis=1, keepdims=True)
        labels = np.einsum("ij,ijk->ik", values, planes[indices]).argmax(axis=1)
        noisy = random.random(rows) < LABEL_NOISE
        labels[noisy] = random.integers(stand_in.classes, size=noisy.sum())
        return stand_in.compress(as_text(labels, indices, values))

    Path("local", source).mkdir(parents=True)
    for file, count in zip(SOURCES[source].files, counts, strict=False):
        whole, rest = divmod(count, BLOCK_ROWS)
        blocks = [block(BLOCK_ROWS) for _ in range(min(whole, DISTINCT_BLOCKS))]
        path = Path("local", source, file.name)
        with path.open("wb") as output:
            output.writelines(blocks[number % len(blocks)] for number in range(whole))
            output.write(block(rest) if rest else b"")
        sums += f"{file_digest(path)}  {source}/{file.name}\n"
    for file in SOURCES[source].files[len(counts) :]:
        sums += f"{file_digest(write_test_file(file))}  {file.folder}/{file.name}\n"
    Path("local/SHA256SUMS").write_text(sums)


def write_test_file(file: SourceFile) -> Path:
    """Random images or labels in place of MNIST's, on which mnist8m is tested."""
    shape = (10_000, 28, 28) if "images" in file.name else (10_000,)
    values = np.random.default_rng(0).integers(10, size=shape, dtype=np.uint8)
    path = Path("local", str(file.folder), file.name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes() + values.tobytes())
    return path


if __name__ == "__main__":
    main()
