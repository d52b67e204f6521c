"""How `Classifier` scales on mixed columns, and how soon a loaded model answers for one row of each raw
table.
"""

import argparse
import resource
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from svm_common import print_header, print_row
from threadpoolctl import threadpool_limits

from marginlab import Classifier


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path, help="holds <table>/train.csv.gz")
    folder = arguments.parse_args().folder
    warnings.simplefilter("ignore")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        print_header("Table", "Columns", "One row, ms")
        for file in sorted(folder.glob("*/train.csv.gz")):
            table = pd.read_csv(file)
            Classifier(test_share=0).fit(table).save(model := Path(scratch, "model"))
            answer = partial(Classifier.load(model).predict, table.drop(columns="class").head(1))
            print_row(
                [
                    file.parent.name,
                    table.shape[1] - 1,
                    f"{1e3 * np.median(timeit.repeat(answer, number=1, repeat=50)):.1f}",
                ]
            )
        print_header("Rows", "Words in a text", "Seconds", "Peak so far, MB")
        for rows, words in ((2_000, 10), (2_000, 100), (20_000, 10), (200_000, 10)):
            table, start = mixed_table(rows, words), time.process_time()
            Classifier().fit(table)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            print_row([f"{rows:,}", words, f"{time.process_time() - start:.1f}", f"{peak:,}"])


def mixed_table(rows: int, words: int) -> pd.DataFrame:
    """20 numbers, 8 categories of 3 to 5,000 values, a date and a text."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 20)).round(3)).add_prefix("x")
    risk = table["x0"] * table["x1"] + table["x2"]
    for count in (3, 5, 8, 12, 30, 100, 1_000, 5_000):
        values = random.integers(count, size=rows)
        table[f"kind{count}"], risk = (
            [f"k{each}" for each in values],
            risk + 0.5 * random.normal(size=count)[values],
        )
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(1_000, size=rows), "D")
    vocabulary = np.array(["".join(random.choice(list("abcdefghiklmnoprstu"), 6)) for _ in range(5_000)])
    chosen = random.zipf(1.3, (rows, words)) % len(vocabulary)
    table["text"] = [" ".join(each) for each in vocabulary[chosen]]
    risk += 4 * ((chosen == 2).mean(axis=1) - 0.1) * np.sqrt(words)
    return table.assign(label=risk + random.logistic(size=rows) > 0)


if __name__ == "__main__":
    main()
