"""Time 60 usps fits, six values of λ by ten seeds, on one GPU and on all the cores."""

import time
from typing import Any

import numpy as np
import torch

from marginlab.svm import GAMMClassifier, fit_many


def main() -> None:
    # Here, because `gpu_check.py` times the fits on machines that lack the file readers' packages.
    from svm_common import parser, paths, print_header, print_row, read_split

    arguments = parser(__doc__)
    options = arguments.parse_args()
    if not torch.cuda.is_available():
        arguments.error("PyTorch sees no GPU.")
    split = read_split(*paths(options.data, "usps")).dense()
    print_header("Device", "Best wall time of three, s", "Mean planes", "Mean error, %")
    best = {}
    for device, name in (("cpu", "All cores"), ("cuda", torch.cuda.get_device_name())):
        for _ in range(3):
            seconds, models = time_fits(split.X, split.y, device, seeds=10)
            best[device] = min(best.get(device, np.inf), seconds)
        planes, error = np.mean([(model.n_planes_, split.error(model)) for model in models], axis=0)
        print_row([name, f"{best[device]:.2f}", f"{planes:.0f}", f"{error:.2f}"])
    print(f"\nThe GPU is {best['cpu'] / best['cuda']:.1f}× as fast.")


def time_fits(X: np.ndarray, y: np.ndarray, device: str, seeds: int) -> tuple[float, list[Any]]:
    """The wall time and the models of the paper's GAMM, for each λ and seed."""
    machines = [
        GAMMClassifier(average=0, scale=False, alpha=10.0**-power, device=device, random_state=seed)
        for power in range(2, 8)
        for seed in range(seeds)
    ]
    start = time.perf_counter()
    models = fit_many(machines, X, y, n_jobs=-1)
    return time.perf_counter() - start, models


if __name__ == "__main__":
    main()
