"""Is the score that `fit` reports the one that new rows get, when rows belong together?

python benchmarks/structure.py [--tables 20] [--only related|clean|time]
"""

import argparse
import re
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator

from marginlab import Classifier
from marginlab.datasets import structure
from marginlab.readers.memory import from_memory
from marginlab.readers.request import Request

WIDTH, FRESH = 10, 3_000
Table = tuple[pd.DataFrame, np.ndarray]


def labelled(X: np.ndarray, random: Generator) -> np.ndarray:
    """One feature decides the label in part, so that the best accuracy is about 69%."""
    return (X[:, 0] + 1.5 * random.normal(size=len(X)) > 0).astype(int)


def families(
    random: Generator, count: int, sizes: Callable[[int], np.ndarray], spread: float
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    centres = random.normal(size=(count, WIDTH))
    owner = np.repeat(np.arange(count), sizes(count))
    X = centres[owner] + spread * random.normal(size=(len(owner), WIDTH))
    return pd.DataFrame(X.round(4)).add_prefix("x"), labelled(centres, random)[owner], owner


def copies(random: Generator, count: int | None) -> Table:
    return families(random, count or 300, lambda n: random.integers(1, 5, n), 0)[:2]


def near_copies(random: Generator, count: int | None) -> Table:
    return families(random, count or 150, lambda n: random.integers(3, 9, n), 0.1)[:2]


def groups(random: Generator, count: int | None) -> Table:
    X, y, owner = families(random, count or 100, lambda n: random.integers(4, 12, n), 0.5)
    return X.assign(ref=random.permutation(10**5)[owner] + 10**5), y


def series(random: Generator, count: int | None) -> Table:
    """Features and the label's noise both wander, so a row is much like the day before."""
    rows = count or 1_000
    walk = np.empty((rows, WIDTH + 1))
    walk[0] = random.normal(size=WIDTH + 1)
    for row in range(1, rows):
        walk[row] = 0.95 * walk[row - 1] + np.sqrt(1 - 0.95**2) * random.normal(size=WIDTH + 1)
    return pd.DataFrame(walk[:, 1:].round(4)).add_prefix("x"), (walk[:, 1] + 1.5 * walk[:, 0] > 0).astype(int)


def dated_series(random: Generator, count: int | None) -> Table:
    X, y = series(random, count)
    return X.assign(day=pd.date_range("2023-01-01" if count else "2020-04-01", periods=len(y))), y


def independent(random: Generator, rows: int = 800) -> Table:
    X = random.normal(size=(rows, WIDTH))
    return pd.DataFrame(X.round(4)).add_prefix("x"), labelled(X, random)


def categorical(random: Generator) -> Table:
    X = random.integers(random.integers(2, 6), size=(800, random.integers(3, 7)))
    return pd.DataFrame(np.array(list("abcdef"))[X]).add_prefix("x"), labelled(X - X.mean(), random)


def by_class(random: Generator) -> Table:
    X, y = independent(random)
    return X.iloc[np.argsort(y)], np.sort(y)


def by_feature(random: Generator) -> Table:
    X, y = independent(random)
    X = X.iloc[:, : random.integers(2, WIDTH)]
    return X.iloc[order := np.argsort(X.x0)], y[order]


def blobs(random: Generator) -> Table:
    count, width = random.integers(3, 9), random.integers(2, WIDTH)
    blob = np.sort(random.integers(count, size=600))
    X = 10 * random.normal(size=(count, width))[blob] + random.normal(size=(600, width))
    return pd.DataFrame(X.round(4)).add_prefix("x"), blob % random.integers(2, count + 1)


def related_rows(tables: int) -> None:
    print("| Kind | Reported | Fresh rows | Covered | With `--independent` |\n|---|--:|--:|--:|--:|")
    kinds = [(make, order) for make in (copies, groups, near_copies) for order in ("in order", "shuffled")]
    for make, order in [*kinds, (series, "in order"), (dated_series, "in order")]:
        results = []
        for seed in range(tables):
            random = np.random.default_rng(seed)
            X, y = make(random, None)
            rows = random.permutation(len(y)) if order == "shuffled" else np.arange(len(y))
            model = Classifier(calibrate=False).fit(X.iloc[rows], y[rows])
            plain = Classifier(calibrate=False, independent=True).fit(X.iloc[rows], y[rows])
            fresh = model.score(*make(random, FRESH))
            low, high = re.search(r"interval ([\d.]+)% to ([\d.]+)%", " ".join(model.notes_)).groups()
            is_covered = float(low) <= 100 * fresh <= float(high)
            results.append((model.held_out_accuracy_, fresh, is_covered, plain.held_out_accuracy_))
        cells = " | ".join(f"{100 * mean:.1f}" for mean in np.mean(results, axis=0))
        print(f"| {make.__name__.replace('_', ' ')}, {order} | {cells} |", flush=True)


def find(X: pd.DataFrame, y: np.ndarray) -> tuple[str, float]:
    source = from_memory(X, Request("X", lambda notice: None), labelled=False)
    started = time.process_time()
    return structure.structure_of(source, y, lambda: None).finding, time.process_time() - started


def clean_tables(tables: int) -> None:
    """Where nothing is found, the split and so the score are those of `--independent`."""
    for make in (independent, categorical, by_class, by_feature, blobs):
        found = [find(*make(np.random.default_rng(seed)))[0] for seed in range(5 * tables)]
        print(f"{make.__name__}: {sum(map(bool, found))} false alarms in {len(found)}", *set(found) - {""})


def cost(tables: int) -> None:
    random = np.random.default_rng(0)
    Classifier().fit(*near_copies(random, None))
    for rows in (3_000, 200_000):
        for name, (X, y) in (
            ("clean", independent(random, rows)),
            ("near-copies", near_copies(random, rows * 2 // 11)),
        ):
            finding, started = min(find(X, y)[1] for _ in range(2)), time.process_time()
            Classifier().fit(X, y)
            whole = time.process_time() - started
            print(
                f"{len(y):,} rows, {name}: {finding:.3f} s of {whole:.1f} s, or "
                f"{finding / (whole - finding):.1%} more"
            )


if __name__ == "__main__":
    parts = {"related": related_rows, "clean": clean_tables, "time": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name, part in parts.items():
        if options.only in (None, name):
            part(options.tables)
