"""Time 60 usps fits, six values of λ by ten seeds, on one GPU and on all the cores."""

import time

import numpy as np
import torch
from svm_common import PAPER, parser, paths, print_header, print_row, read_split

from marginlab.svm import GAMMClassifier, fit_many


def main() -> None:
    arguments = parser(__doc__)
    options = arguments.parse_args()
    if not torch.cuda.is_available():
        arguments.error("PyTorch sees no GPU.")
    split = read_split(*paths(options.data, "usps")).dense()
    print_header("Device", "Best wall time of three, s", "Mean planes", "Mean error, %")
    best = {}
    for device, name in (("cpu", "All cores"), ("cuda", torch.cuda.get_device_name())):
        machines = [
            GAMMClassifier(**PAPER, alpha=10.0**-power, device=device, random_state=seed)
            for power in range(2, 8)
            for seed in range(10)
        ]
        for _ in range(3):
            start = time.perf_counter()
            models = fit_many(machines, split.X, split.y, n_jobs=-1)
            best[device] = min(best.get(device, np.inf), time.perf_counter() - start)
        planes, error = np.mean([(model.n_planes_, split.error(model)) for model in models], axis=0)
        print_row([name, f"{best[device]:.2f}", f"{planes:.0f}", f"{error:.2f}"])
    print(f"\nThe GPU is {best['cpu'] / best['cuda']:.1f}× as fast.")


if __name__ == "__main__":
    main()
