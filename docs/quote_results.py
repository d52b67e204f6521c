"""Fill the marked blocks of the README and the manual from the committed summaries. `make paper` runs it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs/results.md")

Row = dict[str, str]
_BLOCK = re.compile(r"(<!-- From the summaries: ([\w.-]+) -->\n).*?(<!-- End -->)", re.DOTALL)
_MARGIN = "+lm-0.001"
_JUDGED = ("agrees", "better", "worse")
_HEADLINES = (
    ("MNIST, 600 images", "Cross-entropy", "mnist", "ce", "1"),
    ("", "with the margin term", "mnist", "ce+lm-0.001", "1"),
    ("", "and augmentation", "mnist", "ce+aug+lm-0.001", "1"),
    ("4×4 checkerboard", "AMM", "checkerboard", "amm", "4x4"),
    ("", "GAMM", "checkerboard", "gamm", "4x4"),
    ("letter", "Linear SVM", "letter", "linear-svm", ""),
    ("", "AMM", "letter", "amm", ""),
    ("", "GAMM", "letter", "gamm", ""),
)


def with_quotes(page: str) -> str:
    return _BLOCK.sub(lambda block: f"{block[1]}{_QUOTES[block[2]]()}\n{block[3]}", page)


@cache
def _cells(report: str) -> dict[tuple[str, str, str], Row]:
    """Each cell's main row, by data set, method and setting."""
    rows = csv.DictReader((ROOT / "reports" / report / "summary.csv").read_text("utf-8-sig").splitlines())
    main = (row for row in rows if row["metric"] in ("accuracy", "error"))
    return {(row["dataset"], row["method"], row["setting"]): row for row in main}


def _spread(row: Row, prefix: str = "") -> str:
    return " ± ".join(f"{float(row[prefix + key]):.2f}" for key in ("mean", "std") if row[prefix + key])


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], texts: int) -> str:
    """The first `texts` columns are words, and the others numbers."""
    rule = "|" + "---|" * texts + "--:|" * (len(header) - texts)
    first, *others = ("| " + " | ".join(map(str, row)) + " |" for row in (header, *rows))
    return "\n".join([first, rule, *others])


def _counts() -> str:
    published = [row for row in _cells("published").values() if row["published_mean"]]
    verdicts = Counter(row["verdict"] for row in published if row["verdict"] in _JUDGED)
    tests = Counter(row["welch"] for row in published)
    return (
        f"The papers publish {len(published)} results, and {verdicts.total()} of them have a verdict so far. "
        f"By a lenient rule of two standard deviations,\n{verdicts['agrees']} agree, ours is better in "
        f"{verdicts['better']} and worse in {verdicts['worse']}. Welch's test with Holm's correction finds "
        f"{tests['better'] + tests['worse']} different:\n"
        f"{tests['better']} in our favour and {tests['worse']} against us."
    )


def _headlines() -> str:
    rows = []
    for data, method, *place in _HEADLINES:
        row = _cells("published")[place[0], place[1], place[2]]
        rows.append(
            [data, row["metric"].capitalize() * bool(data), method, _spread(row), _spread(row, "published_")]
        )
    return _table(["Data", "Measure, %", "Method", "Ours", "Published"], rows, 3)


def _beyond() -> str:
    cells = _cells("beyond")
    letter, board = cells["letter", "gamm-tuned", ""], cells["checkerboard", "gamm-tuned", "4x4"]
    return (
        f"[Beyond the papers](docs/beyond.md), tuned GAMM has {_spread(letter)}% error on letter and "
        f"{_spread(board)}% on the checkerboard,\n"
        f"and LeNet reaches {_spread(cells['mnist', 'best', '1'])}% on the 600 images."
    )


def _margin_gains() -> str:
    """What adding the margin term to each net gains at each size: ours, and in brackets the paper's."""
    cells, gains = _cells("published"), dict[str, dict[str, str]]()
    for (dataset, method, size), margin in cells.items():
        if dataset == "mnist" and _MARGIN in method and margin["mean"]:
            plain = cells[dataset, method.replace(_MARGIN, ""), size]
            ours, theirs = (float(margin[key]) - float(plain[key]) for key in ("mean", "published_mean"))
            gains.setdefault(plain["method"], {})[size] = f"{ours:z.2f} ({theirs:z.2f})".replace("-", "−")
    sizes = sorted(gains["ce"], key=float)
    rows = ([f"`{net}`", *(found.get(size, "not run") for size in sizes)] for net, found in gains.items())
    return _table(["`lm` added to", *(f"{size}%" for size in sizes)], rows, 1)


def _mnist_offset() -> str:
    rows = [row for place, row in _cells("published").items() if place[0] == "mnist" and row["difference"]]
    differences = [float(row["difference"]) for row in rows]
    return (
        f"Our MNIST accuracy is above the paper's in {sum(value > 0 for value in differences)} of "
        f"{len(rows)} cells, and the median difference is {median(differences):.2f} points."
    )


def _report_table(name: str) -> Callable[[], str]:
    def quote() -> str:
        lines = (ROOT / "reports/published/tables" / f"{name}.md").read_text("utf-8").splitlines()
        return "\n".join(line for line in lines if line.startswith("|"))

    return quote


_QUOTES: dict[str, Callable[[], str]] = {
    "counts": _counts,
    "headlines": _headlines,
    "beyond": _beyond,
    "margin-gains": _margin_gains,
    "mean-gains": _report_table("mnist.gains"),
    "mnist-offset": _mnist_offset,
    **{name: _report_table(f"_{name}") for name in ("agreement", "different", "claims.nets", "claims.gamm")},
}

if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_quotes(path.read_text("utf-8")), "utf-8")
