"""Compare the ensemble with tuned GAMM on the GAMM paper's data sets, on one thread."""

import numpy as np
from sklearn.base import clone
from svm_common import cpu_seconds, parser, paths, print_header, print_row, read_split
from threadpoolctl import threadpool_limits

from marginlab.svm import GAMMEnsembleClassifier, TunedGAMMClassifier


def main() -> None:
    arguments = parser(__doc__, ["usps", "letter", "ijcnn1", "sector"])
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--efforts", type=float, nargs="*", default=[1.0])
    arguments.add_argument("--tuned", action="store_true", help="run tuned GAMM too")
    options = arguments.parse_args()
    models = {f"Ensemble, effort {e:g}": GAMMEnsembleClassifier(effort=e) for e in options.efforts}
    if options.tuned:
        models["Tuned GAMM"] = TunedGAMMClassifier()

    print_header("Set", "Method", "Error, %", "Each seed", "CPU, s", "Planes")
    with threadpool_limits(1):
        for name in options.sets:
            split = read_split(*paths(options.data, name))
            GAMMEnsembleClassifier(effort=0.01).fit(split.X[::10], split.y[::10])  # compiles the kernels
            runs: dict[str, list[tuple[float, float, int]]] = {method: [] for method in models}
            for seed in range(options.seeds):  # the methods take turns, so that both meet the same load
                for method, model in models.items():
                    fresh = clone(model).set_params(random_state=seed)
                    seconds, _ = cpu_seconds(fresh.fit, split.X, split.y)
                    runs[method].append((split.error(fresh), seconds, fresh.n_planes_))
            for method, results in runs.items():
                error, seconds, planes = np.mean(results, axis=0)
                each = ", ".join(f"{result[0]:.2f}" for result in results)
                print_row([name, method, f"{error:.2f}", each, f"{seconds:.1f}", f"{planes:,.0f}"])


if __name__ == "__main__":
    main()
