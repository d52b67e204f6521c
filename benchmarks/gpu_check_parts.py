"""The parts of `gpu_check.py`. Each returns its findings or raises. In a dry run the CPU plays the GPU."""

import os
import platform
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nets  # first, since it puts this checkout's marginlab on the path
import nets_baseline as plain
import numpy as np
import svm_gpu
import torch
import torchvision

from marginlab.nn import Member, Recipe, train_stack
from marginlab.svm import GAMMClassifier

Findings = dict[str, Any]

CIFAR_ROWS = 50_000
PRECISIONS = ("full", "tf32", "bf16")


class Missing(Exception):
    """This machine lacks what a part needs."""


def device_for(dry: bool) -> str:
    if not dry and not torch.cuda.is_available():
        raise Missing("torch sees no CUDA GPU; --dry runs the check on the CPU")
    return "cpu" if dry else "cuda"


def environment(dry: bool) -> Findings:
    found: Findings = {"python": platform.python_version(), "system": platform.platform()}
    for package in ("torch", "torchvision", "triton", "numba", "numpy", "scikit-learn"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    found |= {"cpu": nets.hardware("cpu"), "cores": os.cpu_count(), "cuda": torch.version.cuda}
    found["gpus"] = [
        {"name": gpu.name, "capability": f"{gpu.major}.{gpu.minor}", "gigabytes": gpu.total_memory >> 30}
        for gpu in map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    ]
    return found


def tests(dry: bool, file: str, selection: str) -> Findings:
    """The repository's tests that need a GPU. A dry run only collects them."""
    device_for(dry)
    if missing := [package for package in ("pytest", "hypothesis") if not find_spec(package)]:
        raise Missing(f"the tests need: pip install {' '.join(missing)}")
    import pytest

    class Tally:
        def pytest_collection_finish(self, session: Any) -> None:
            counts["collected"] = len(session.items)

        def pytest_runtest_logreport(self, report: Any) -> None:
            counts["passed"] += report.when == "call" and report.passed
            self.pytest_collectreport(report)

        def pytest_collectreport(self, report: Any) -> None:
            if not report.passed:
                faults[report.nodeid] = report.longreprtext[-500:]

    counts: Counter[str] = Counter()
    faults: dict[str, str] = {}
    path = nets.CHECKOUT / file
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--confcutdir={path.parent}", "-k", selection]
    code = pytest.main([str(path), *options, *["--collect-only"] * dry], [Tally()])
    return {**counts, "faults": faults, "status": "failed" if code or faults else "passed"}


def same_bits(dry: bool) -> Findings:
    """Whether two runs give the same bits, and whether LeNet follows the CPU. This needs no pytest."""
    X, y = nets.synthetic(200, (1, 28, 28))

    def lenets(device: str, seeds: range) -> np.ndarray:
        members = [nets.mixed_member(seed) for seed in seeds]
        results = train_stack(Recipe(epochs=4), members, X, y, X, y, device=device)
        return np.stack([result.model.scores(X) for result in results])

    def machine(device: str) -> np.ndarray:
        rows = X.reshape(len(X), -1)[:, :16] / 255
        model = GAMMClassifier(alpha=1e-3, epochs=2, device=device, random_state=0)
        return model.fit(rows, y).decision_function(rows)

    device = device_for(dry)
    found: Findings = {}
    for name, run in {"nets": partial(lenets, seeds=range(4)), "machines": machine}.items():
        first, second = run(device), run(device)
        found[name] = bool(np.isfinite(first).all()) and first.tobytes() == second.tobytes()
    # The first member has no dropout, whose masks differ between devices.
    found["lenet_follows_cpu"] = np.allclose(lenets(device, range(1)), lenets("cpu", range(1)), atol=0.02)
    return {**found, "status": "passed" if all(found.values()) else "failed"}


def lone_row(dry: bool) -> Findings:
    """An epoch that ends in a batch of one row must train where Triton finds no C compiler."""
    device, (X, y) = device_for(dry), nets.synthetic(33, (1, 28, 28))
    found: Findings = {}
    with TemporaryDirectory() as empty:
        os.environ |= {"CC": str(Path(empty, "no-compiler")), "TRITON_CACHE_DIR": empty}
        for network in ("lenet", "mlp"):
            results = train_stack(
                Recipe(network, epochs=2), [Member(0), Member(1)], X, y, X, y, device=device
            )
            found[network] = not any(result.diverged for result in results)
    return {**found, "status": "passed" if all(found.values()) else "failed"}


def lenet_speed(dry: bool) -> Findings:
    device, (rows, widths) = device_for(dry), ((32, [2]) if dry else (3_200, [20, 80]))
    X, y = nets.synthetic(rows, (1, 28, 28))
    images = plain.Images(X, y, nets.MEAN, nets.STD)
    baseline = nets.plain_epoch_seconds(plain.lenet(), images, 1e-3, 3, device, time.perf_counter) / rows
    paces = {
        f"stack of {width}, {precision}": nets.mixed_pace(
            4, range(width), (X, y, X[:32], y[:32]), device, time.perf_counter, precision
        )
        for width in widths
        for precision in PRECISIONS
    }
    return projections(baseline, paces, nets.MNIST_ROWS)


def vgg19_speed(dry: bool) -> Findings:
    device, (rows, widths) = device_for(dry), ((2, [1]) if dry else (640, [1, 5]))
    X, y = nets.synthetic(rows, (3, 32, 32))
    model, images = plain_vgg19(dry), plain.Images(X, y, 0.5, 0.5)
    epochs = 2 if dry else 3
    baseline = nets.plain_epoch_seconds(model, images, 1e-4, epochs, device, time.perf_counter) / rows
    del model
    paces = {}
    for width in widths:
        members = [nets.mixed_member(seed, strength=1e-5) for seed in range(width)]
        for precision in PRECISIONS[:1] if dry else PRECISIONS:
            recipe = Recipe(
                "vgg19", epochs=epochs, learning_rate=1e-4, mean=0.5, std=0.5, precision=precision
            )
            seconds = nets.epoch_seconds(recipe, members, (X, y, X[:32], y[:32]), device, time.perf_counter)
            paces[f"stack of {width}, {precision}"] = seconds / width / rows
    return projections(baseline, paces, CIFAR_ROWS)


def plain_vgg19(dry: bool) -> torch.nn.Module:
    if dry:  # the real one takes 2 GB and many seconds on a CPU
        return plain.lenet((3, 32, 32))
    return torchvision.models.vgg19(num_classes=10, dropout=0.0)


def projections(baseline: float, paces: dict[str, float], rows: int) -> Findings:
    """From seconds for each image and net, and the size of the table's training set."""
    return {
        name: {
            "microseconds_per_image": round(1e6 * pace, 3),
            "gain": round(baseline / pace, 1),
            "table_hours": round(nets.table_images(rows) * pace / 3600, 2),
        }
        for name, pace in {"plain PyTorch": baseline, **paces}.items()
    }


def machine_speed(dry: bool) -> Findings:
    """On generated rows of the shape of usps, beside all the CPU's cores."""
    device, (rows, seeds) = device_for(dry), ((100, 1) if dry else (7_291, 5))
    rng, y = np.random.default_rng(0), np.arange(rows) % 10
    X = (0.15 * rng.normal(size=(10, 256))[y] + 0.5 * rng.normal(size=(rows, 256))).astype(np.float32)
    found: Findings = {}
    for name, where in {"all cores": "cpu", "gpu": device}.items():
        svm_gpu.time_fits(X[:100], y[:100], where, seeds=1)  # compiles the kernel
        seconds, models = svm_gpu.time_fits(X, y, where, seeds)
        errors = [100 * np.mean(model.predict(X) != y) for model in models]
        found[name] = {
            "fits": len(models),
            "seconds": round(seconds, 4),
            "training_error": round(np.mean(errors), 2),
        }
    return {**found, "gain": round(found["all cores"]["seconds"] / found["gpu"]["seconds"], 1)}


PARTS = {
    "environment": environment,
    "same-bits": same_bits,
    "lone-row": lone_row,
    "net-tests": partial(tests, file="tests/nn/test_cuda.py", selection="_gpu_"),
    "machine-tests": partial(tests, file="tests/svm/test_gpu.py", selection="[gpu]"),
    "lenet-speed": lenet_speed,
    "vgg19-speed": vgg19_speed,
    "machine-speed": machine_speed,
}
