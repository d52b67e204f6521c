"""Set the GAMM ensemble beside the usual classifiers on ordinary tables, untuned and on one thread."""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from svm_common import Split, cpu_seconds, print_header, print_row
from threadpoolctl import threadpool_limits

from marginlab.datasets import make_checkerboard, read
from marginlab.svm import GAMMEnsembleClassifier, TunedGAMMClassifier

Builder = Callable[[int], Any]  # from a seed

OURS, YARDSTICK = "Ensemble", "LightGBM"
RIVALS: dict[str, Builder] = {
    YARDSTICK: lambda seed: LGBMClassifier(n_jobs=1, random_state=seed, verbose=-1),
    "Random forest": lambda seed: RandomForestClassifier(random_state=seed),
    "RBF-SVM": lambda _: make_pipeline(StandardScaler(), SVC(C=3)),
    "Logistic": lambda _: make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000)),
}


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path, help="holds <table>/train.csv.gz and <table>/test.csv.gz")
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--efforts", type=float, nargs="*", default=[], help="to run besides the default")
    arguments.add_argument("--tuned", action="store_true", help="run tuned GAMM too")
    arguments.add_argument("--figure", type=Path, help="where to plot error against time")
    options = arguments.parse_args()
    tables = sorted(path.parent for path in options.folder.glob("*/train.csv.gz"))
    if not tables or options.seeds < 1:
        arguments.error(f"this needs at least one seed, and one {options.folder}/<table>/train.csv.gz.")

    methods = {OURS: ensemble(1)} | RIVALS | {f"{OURS}, effort {e:g}": ensemble(e) for e in options.efforts}
    if options.tuned:
        methods["Tuned GAMM"] = lambda seed: TunedGAMMClassifier(random_state=seed)
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        X, y = make_checkerboard(300, random_state=0)
        for build in methods.values():  # so that no timing includes an import or a compilation
            build(0).fit(X, y).predict(X)
        runs = pd.DataFrame(
            {"table": name, "method": method, **measure(build(seed), split)}
            for name, split in ((table.name, read_table(table)) for table in tables)
            for seed in range(options.seeds)
            for method, build in methods.items()
        )
    by_cell = runs.groupby(["table", "method"])
    means = {name: column.unstack()[list(methods)] for name, column in by_cell.mean().items()}
    print_tables(means, by_cell["error"].std().unstack()[OURS])
    if options.figure:
        plot(means).savefig(options.figure, dpi=110)


def ensemble(effort: float) -> Builder:
    return lambda seed: GAMMEnsembleClassifier(effort=effort, random_state=seed)


def read_table(folder: Path) -> Split:
    train = read(folder / "train.csv.gz")
    test = read(folder / "test.csv.gz", like=train)
    return Split(train.X, train.y, test.X, test.y)


def measure(model: Any, split: Split) -> dict[str, float]:
    training, _ = cpu_seconds(model.fit, split.X, split.y)
    prediction, error = cpu_seconds(split.error, model)
    loss = np.nan
    if hasattr(model, "predict_proba"):
        loss = log_loss(split.y_test, model.predict_proba(split.X_test), labels=model.classes_)
    return {"error": error, "loss": loss, "training": training, "prediction": prediction}


def error_ratios(errors: pd.DataFrame) -> pd.DataFrame:
    return errors.div(errors[list(RIVALS)].min(axis=1), axis=0)


def time_ratios(seconds: pd.DataFrame) -> pd.DataFrame:
    return seconds.div(seconds[YARDSTICK], axis=0)


def print_tables(means: dict[str, pd.DataFrame], spread: pd.Series) -> None:
    errors, losses = means["error"].round(9), means["loss"]  # rounded, so that equal counts tie
    print_header(
        "Method", "Mean rank of 5", "Error / best rival's", "Training / LightGBM's", "Prediction / LightGBM's"
    )
    for method in errors:
        field = [OURS if method in RIVALS else method, *RIVALS]
        ratios = error_ratios(errors), time_ratios(means["training"]), time_ratios(means["prediction"])
        rank = errors[field].rank(axis=1)[method].mean()
        print_row([method, f"{rank:.2f}", *(f"{gmean(each[method]):.3g}" for each in ratios)])

    print_header("Error, %", OURS, *RIVALS, f"{OURS}, s", f"{YARDSTICK}, s")
    for table, row in errors.iterrows():
        seconds = means["training"].loc[table, [OURS, YARDSTICK]]
        others = (f"{value:.2f}" for value in (*row[list(RIVALS)], *seconds))
        print_row([table, f"{row[OURS]:.2f} ± {spread[table]:.2f}", *others])

    losses = losses[[OURS, *RIVALS]].dropna(axis=1)
    print_header("Log loss", *losses)
    for table, row in losses.iterrows():
        print_row([table, *(f"{value:.3f}" for value in row)])


def plot(means: dict[str, pd.DataFrame]) -> Figure:
    figure = Figure((11, 4.6), layout="constrained")
    overall, by_table = figure.subplots(1, 2)
    errors, times = error_ratios(means["error"]), time_ratios(means["training"])
    for method in errors:
        point, colour = (gmean(times[method]), gmean(errors[method])), "grey" if method in RIVALS else "C0"
        overall.plot(*point, "o", color=colour)
        overall.annotate(
            method.removeprefix(f"{OURS}, "), point, (0, 6), textcoords="offset points", ha="center"
        )
    overall.set(xscale="log", title="Geometric means over the tables; lower left is better")
    overall.set(xlabel="Training time over LightGBM's", ylabel="Test error over the best rival's")
    overall.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    overall.margins(0.12)
    overall.grid(alpha=0.3)

    ours = errors[OURS].sort_values(ascending=False)
    winners = means["error"][list(RIVALS)].idxmin(axis=1)
    labels = [f"{table} ({winners[table]})" for table in ours.index]
    by_table.barh(labels, ours - 1, left=1, color=np.where(ours > 1, "C3", "C0"))
    by_table.axvline(1, color="black", linewidth=0.8)
    by_table.use_sticky_edges = False
    by_table.set(
        title="The ensemble on each table; it loses where red", xlabel="Test error over the best rival's"
    )
    return figure


if __name__ == "__main__":
    main()
