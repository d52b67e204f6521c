"""Set `Classifier` at its defaults beside the rivals' stored scores on raw tables, and beside CatBoost's
time.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from svm_common import print_header, print_row
from threadpoolctl import threadpool_limits

from marginlab import Classifier

OURS, YARDSTICK = "marginlab", "catboost"
RIVALS = (YARDSTICK, "lightgbm", "skrub-boosting", "skrub-forest", "skrub-logistic")
# One would decide a geometric mean alone, and CatBoost does not finish the other.
LEFT_OUT = ["flights", "birds"]


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument(
        "folder", type=Path, help="holds scores.csv, and <table>/train.csv.gz and test.csv.gz"
    )
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument(
        "--catboost", action="store_true", help="time CatBoost too, which must be installed"
    )
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    stored, rows = pd.read_csv(options.folder / "scores.csv"), []
    with threadpool_limits(1):
        for name in stored["table"].unique():
            train, test = (
                pd.read_csv(options.folder / name / f"{part}.csv.gz") for part in ("train", "test")
            )
            row = pd.DataFrame(ours(train, test, seed) for seed in range(options.seeds)).mean().to_dict()
            theirs = catboost_seconds(train) if options.catboost and name != "birds" else np.nan
            rows.append({"table": name, "method": OURS, "theirs": theirs, **row})
    runs = pd.concat([pd.DataFrame(rows), stored[stored["method"].isin(RIVALS)]])
    errors, losses = (
        runs.pivot(index="table", columns="method", values=each) for each in ("error", "log_loss")
    )

    print_header("Method", "Mean rank in error", "In log loss", "Error / CatBoost's", "Log loss / CatBoost's")
    for method in (OURS, *RIVALS):
        ranks = (each.rank(axis=1, na_option="bottom")[method].mean() for each in (errors, losses))
        ratios = (gmean((each[method] / each[YARDSTICK]).drop(LEFT_OUT)) for each in (errors, losses))
        print_row([method, *(f"{each:.2f}" for each in ranks), *(f"{each:.3f}" for each in ratios)])
    print_header(
        "Table", "Error, %", "CatBoost's", "Best rival's", "Log loss", "CatBoost's", "Seconds", "CatBoost's"
    )
    for row in rows:
        error, loss = errors.loc[row["table"]], losses.loc[row["table"]]
        figures = [f"{each:.1f}" for each in (error[OURS], error[YARDSTICK], error[list(RIVALS)].min())]
        figures += [
            f"{loss[OURS]:.3f}",
            f"{loss[YARDSTICK]:.3f}",
            f"{row['seconds']:.1f}",
            f"{row['theirs']:.1f}",
        ]
        print_row([row["table"], *(each.replace("nan", "–") for each in figures)])


def ours(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> dict[str, float]:
    """The time includes the model behind the held-out score."""
    start = time.process_time()
    model = Classifier(random_state=seed).fit(train.drop(columns="class"), train["class"])
    seconds, shares = time.process_time() - start, model.predict_proba(test.drop(columns="class"))
    error = 100 * np.mean(model.classes_[shares.argmax(axis=1)] != test["class"])
    return {
        "error": error,
        "log_loss": log_loss(test["class"], shares, labels=model.classes_),
        "seconds": seconds,
    }


def catboost_seconds(train: pd.DataFrame) -> float:
    """At its defaults, stopping early on a fifth of the rows, with long strings as text."""
    from catboost import CatBoostClassifier

    X, y = train.drop(columns="class"), train["class"].astype(str)
    strings = list(X.select_dtypes(exclude=["number", "bool"]))
    X[strings] = X[strings].fillna("").astype(str)
    texts = [name for name in strings if X[name].str.len().mean() > 40]
    kept, held, y_kept, y_held = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    model = CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False, early_stopping_rounds=50)
    start = time.process_time()
    model.fit(
        kept,
        y_kept,
        cat_features=sorted(set(strings) - set(texts)),
        text_features=texts or None,
        eval_set=(held, y_held),
    )
    return time.process_time() - start


if __name__ == "__main__":
    main()
