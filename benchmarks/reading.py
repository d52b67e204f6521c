"""Time and memory of reading CSV files, against `pandas.read_csv`.

    python benchmarks/reading.py [--repeats 3] [TABLE ...]

Each reading runs in a fresh process, after the libraries are imported. The figures are the least processor
time, and how far the resident memory peaks above its level before.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from marginlab.datasets import read

MIXED = ["real", "whole", "word", "gaps", "real", "flag", "whole", "real", "word", "date"]
# Rows, columns, and the kinds of column that take turns.
TABLES = {
    "decimals": (200_000, 50, ["real"]),
    "tenth": (20_000, 50, ["real"]),
    "integers": (200_000, 50, ["whole"]),
    "mixed": (200_000, 50, MIXED),
    "names": (200_000, 50, ["name", "time", *MIXED * 5]),
    "wide": (200, 20_000, ["real"]),
}
READERS = {"pandas": pd.read_csv, "marginlab": read}


def column(kind: str, rows: int, random: np.random.Generator) -> pa.Array:
    match kind:
        case "whole":
            return pa.array(random.integers(0, 1000, rows))
        case "word":
            return pa.array(random.choice(["north", "south", "east", "west", "centre"], rows))
        case "flag":
            return pa.array(random.choice(["yes", "no"], rows))
        case "name":
            return pa.array([f"person {number}" for number in random.permutation(rows)])
        case "time":
            return pa.array(np.datetime64("2020-01-01T00:00:00") + random.integers(0, 10**8, rows))
        case "date":
            return pa.array(np.datetime64("2020-01-01") + random.integers(0, 1500, rows))
    return pa.array(random.normal(size=rows).round(4), mask=random.random(rows) < 0.1 * (kind == "gaps"))


def write(path: Path, rows: int, width: int, kinds: list[str]) -> None:
    random = np.random.default_rng(0)
    columns = {f"f{at}": column(kinds[at % len(kinds)], rows, random) for at in range(width)}
    table = pa.table(columns | {"label": random.integers(0, 2, rows)})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure_here(reader: str, path: Path) -> None:
    READERS[reader](path.with_name("warm-up.csv"))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = megabytes("VmRSS"), time.process_time()
    READERS[reader](path)
    print(json.dumps([time.process_time() - start, megabytes("VmHWM") - before]))


def measure(path: Path, repeats: int) -> np.ndarray:
    """Seconds and megabytes, for each reader. They take turns, so that both meet the same load."""
    commands = [[sys.executable, __file__, "--measure", reader, str(path)] for reader in READERS]
    return np.min(
        [[json.loads(subprocess.check_output(c)) for c in commands] for _ in range(repeats)], axis=0
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure_here(options.measure[0], Path(options.measure[1]))
    seconds = {}
    print(f"{'table':<26}{'pandas':>18}{'marginlab':>18}{'time':>8}{'memory':>8}")
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "warm-up.csv"), 500, 12, TABLES["names"][2])
        for name in options.tables:
            rows, width, kinds = TABLES[name]
            write(path := Path(folder, "table.csv"), rows, width, kinds)
            theirs, ours = measure(path, options.repeats)
            seconds[name], ratios = ours[0], ours / theirs
            figures = "".join(f"{spent:>8.2f} s{peak:>5.0f} MB" for spent, peak in (theirs, ours))
            print(f"{f'{name} {rows:,} x {width:,}':<26}{figures}{ratios[0]:>8.2f}{ratios[1]:>8.2f}")
    if {"decimals", "tenth"} <= set(seconds):
        growth = seconds["decimals"] / seconds["tenth"]
        print(f"Ten times the rows take {growth:.1f} times as long.")


if __name__ == "__main__":
    main()
