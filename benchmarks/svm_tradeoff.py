"""Plot test error against training time for GAMM and three rivals, on one thread."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.sparsefuncs import mean_variance_axis
from svm_common import FILES, Split, cpu_seconds, parser, paths, print_header, print_row, read_split
from threadpoolctl import threadpool_limits

from marginlab.svm import GAMMClassifier

STYLES = {"GAMM": "o-", "liblinear": "s", "RBF-SVM": "D", "Gradient boosting": "^-"}
MOST_TUNING_ROWS = 12_000
MOST_DENSE_FEATURES = 1_000

Point = tuple[float, float]  # seconds, error


def main() -> None:
    arguments = parser(__doc__, list(FILES))
    arguments.add_argument("--figure", type=Path, default=Path("docs/figures/svm-error-time.png"))
    options = arguments.parse_args()
    if not options.sets:
        arguments.error("name at least one set.")
    warnings.simplefilter("ignore", ConvergenceWarning)  # from the poorer candidates of a search
    print_header("Set", "Method", "Settings", "CPU, s", "Error, %")
    results: dict[str, dict[str, list[Point]]] = {name: {} for name in options.sets}
    with threadpool_limits(1):
        for name, curves in results.items():
            for method, model, settings, split in contestants(read_split(*paths(options.data, name))):
                fitted = clone(model).set_params(**settings)
                seconds, error = cpu_seconds(fitted.fit, split.X, split.y)[0], split.error(fitted)
                curves.setdefault(method, []).append((seconds, error))
                chosen = ", ".join(f"{key}={value:g}" for key, value in settings.items())
                print_row([name, method, chosen, f"{seconds:.3f}", f"{error:.2f}"])
    options.figure.parent.mkdir(parents=True, exist_ok=True)
    plot(results).savefig(options.figure, dpi=110)


def contestants(split: Split) -> Iterator[tuple[str, Any, dict[str, float], Split]]:
    """Each point to measure: its method, estimator and settings, and the data in the form that suits it."""
    gamm = GAMMClassifier(random_state=0)
    alpha = tuned(gamm, {"alpha": [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7]}, split)
    for epochs in (1, 4, 15, 50):
        yield "GAMM", gamm, alpha | {"epochs": epochs}, split

    linear = LinearSVC(random_state=0)
    yield "liblinear", linear, tuned(linear, {"C": [0.01, 0.1, 1, 10, 100]}, split), split

    usual_gamma = 1 / float(mean_variance_axis(split.X, axis=0)[1].sum())
    grid = {"C": [1, 10, 100], "gamma": [float(f"{usual_gamma * factor:.2g}") for factor in (0.25, 1, 4)]}
    fits_in_an_array = split.X.shape[1] <= MOST_DENSE_FEATURES
    split = split.dense() if fits_in_an_array else split
    rbf = SVC(cache_size=1_000)
    yield "RBF-SVM", rbf, tuned(rbf, grid, split), split

    if fits_in_an_array:
        boosting = HistGradientBoostingClassifier(early_stopping=False, random_state=0)
        for rounds in (10, 30, 100, 300):
            yield "Gradient boosting", boosting, {"max_iter": rounds}, split


def tuned(model: Any, grid: dict[str, list[float]], split: Split) -> dict[str, float]:
    """The best candidate on a held-out third of a sample of the training rows, the same for all methods."""
    third = min(len(split.y), MOST_TUNING_ROWS) // 3
    holdout = StratifiedShuffleSplit(1, train_size=2 * third, test_size=third, random_state=0)
    return (
        GridSearchCV(model, grid, cv=holdout, refit=False, error_score="raise")
        .fit(split.X, split.y)
        .best_params_
    )


def plot(results: dict[str, dict[str, list[Point]]]) -> Figure:
    figure = Figure((11, 6.4), layout="constrained")
    *panels, corner = figure.subplots(2, 3).flat
    for axes, (name, curves) in zip(panels, results.items(), strict=False):
        for colour, (method, style) in enumerate(STYLES.items()):
            axes.plot(*np.reshape(curves.get(method, []), (-1, 2)).T, style, color=f"C{colour}", label=method)
        axes.set(title=name, xscale="log", xlabel="Training time, CPU seconds", ylabel="Test error, %")
        axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
        axes.grid(alpha=0.3)
    for axes in (*panels[len(results) :], corner):
        axes.set_axis_off()
    corner.legend(
        *panels[0].get_legend_handles_labels(), loc="center", title="Lower left is better", frameon=False
    )
    return figure


if __name__ == "__main__":
    main()
