"""Fill the marked blocks of the README and the manual from the committed summaries. `make paper` runs it."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import mean, median

from matplotlib.figure import Figure

from marginlab import methods
from marginlab.report.analysis.statistics import Spread, welch
from marginlab.report.rendering.lines import look
from marginlab.report.rendering.phrases import with_interval

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs/results.md", ROOT / "docs/beyond.md")

Row = dict[str, str]
_METHODS = ("Cross-entropy", "Margin term", "Label smoothing", "Adversarial training")
_STRENGTHS = {"noise": (0.2, 0.4), "rotate": (15, 30), "PGD": (0.05, 0.1)}
_BLOCK = re.compile(r"(<!-- From the summaries: ([\w.-]+) -->\n).*?(<!-- End -->)", re.DOTALL)
_MARGIN = "+lm-0.001"
_CONTROLS = ("mnist-decay", "cifar10-decay", "cifar10-sample", "checkerboard-draws")
_JUDGED = ("agrees", "better", "worse", "open")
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
def _cells(report: str, metric: str | None = None) -> dict[tuple[str, str, str], Row]:
    """Each cell's row for a metric, or its main one, by data set, method and setting. No controls."""
    rows = csv.DictReader((ROOT / "reports" / report / "summary.csv").read_text("utf-8-sig").splitlines())
    main = (row for row in rows if row["metric"] in ([metric] if metric else ["accuracy", "error"]))
    return {
        (row["dataset"], row["method"], row["setting"]): row
        for row in main
        if row["experiment"] not in _CONTROLS
    }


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
    return (
        f"The papers publish {len(published)} results, and {verdicts.total()} of them have a verdict so far. "
        f"Of those, {verdicts['agrees']} are shown to agree,\nours is better in {verdicts['better']} and "
        f"worse in {verdicts['worse']}, and {verdicts['open']} are open."
    )


def _decay() -> str:
    rows = csv.DictReader((ROOT / "reports/published/summary.csv").read_text("utf-8-sig").splitlines())
    found = [row for row in rows if row["experiment"] == "mnist-decay" and row["metric"] == "accuracy"]
    main = [_cells("published")["mnist", row["method"].partition(",")[0], row["setting"]] for row in found]
    body = (
        [f"`{ours['method']}`", _spread(ours), _spread(row), _spread(row, "published_")]
        for row, ours in zip(found, main, strict=True)
    )
    return _table(["Net", "Decay 0.1", "Decay 0.01", "Published"], body, 1)


def _headlines() -> str:
    rows = []
    for data, method, *place in _HEADLINES:
        row = _cells("published")[place[0], place[1], place[2]]
        measure = row["metric"].capitalize() if data else ""
        rows.append([data, measure, method, _spread(row), _spread(row, "published_")])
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
            if not (plain := cells[dataset, method.replace(_MARGIN, ""), size])["mean"]:
                continue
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


def _curves() -> str:
    """Ours minus the published error, over the points of each curve in the GAMM paper's Figure 3."""
    curves = {"noisy-4x4": "Noise", "weights-by-features": "Dimension", "weights-by-planes": "Planes"}
    points = defaultdict(list)
    for (dataset, method, _), row in _cells("published").items():
        if dataset in curves and row["published_mean"]:
            points[curves[dataset], methods.get(method).label].append(row)
    rows = []
    for names, found in points.items():
        gaps = [float(row["mean"]) - float(row["published_mean"]) for row in found]
        verdicts = Counter(row["verdict"] for row in found)
        means = (f"{mean(values):z.2f}".replace("-", "−") for values in (gaps, map(abs, gaps)))
        rows.append([*names, *means, *(verdicts[word] for word in _JUDGED)])
    return _table(["Curve", "Method", "Difference", "Distance", "Agree", "Better", "Worse", "Open"], rows, 2)


def _gain(row: Row, over: Row) -> str:
    ours, theirs = (Spread(float(each["mean"]), float(each["std"]), int(each["n"])) for each in (row, over))
    return with_interval(welch(ours, theirs), 2)


def _beyond_grid(corner: str, rows: dict[str, tuple[str, str]], show: Callable[[Row], str]) -> str:
    """`rows` gives each label's method and metric."""
    places = [(name, "") for name in ("usps", "letter", "ijcnn1")] + [
        ("checkerboard", size) for size in ("4x4", "5x5")
    ]
    body = [
        [
            label,
            *(
                show(row) if (row := _cells("beyond", metric).get((data, method, at))) else ""
                for data, at in places
            ),
        ]
        for label, (method, metric) in rows.items()
    ]
    return _table([corner, *(at.replace("x", "×") or data for data, at in places)], body, 1)


def _beyond_errors() -> str:
    rows = {
        "GAMM": ("gamm", "error"),
        "Averaged": ("gamm-averaged", "error"),
        "One of tuned GAMM's models": ("gamm-tuned", "single_model_error"),
        "Tuned GAMM": ("gamm-tuned", "error"),
        "RBF-SVM, standardised, one run": ("rbf-svm", "error"),
        "RBF-SVM, unscaled, one run": ("rbf-unscaled", "error"),
    }
    return _beyond_grid("Error", rows, _spread)


def _beyond_sizes() -> str:
    rows = {
        "Averaged: planes": ("gamm-averaged", "planes"),
        "Tuned GAMM: planes, in all five": ("gamm-tuned", "planes"),
        "RBF-SVM, standardised: support vectors": ("rbf-svm", "support_vectors"),
    }
    return _beyond_grid("Size", rows, lambda row: f"{float(row['mean']):,.0f}")


def _beyond_penalties() -> str:
    cells, sets = _cells("beyond"), ("mnist", "fashion-mnist", "letter")
    gains = {
        "Gain from `lm`": "lm",
        "Its ‖z‖² term alone": "z-term",
        "Its ‖w‖² term alone": "w-term",
        "Weight decay": "weight-decay",
        "Label smoothing": "label-smoothing",
        "Logit penalty": "logit-penalty",
    }
    rows = [["Accuracy of plain cross-entropy", *(_spread(cells[data, "plain", "600"]) for data in sets)]]
    rows += [
        [label, *(_gain(cells[data, method, "600"], cells[data, "plain", "600"]) for data in sets)]
        for label, method in gains.items()
    ]
    return _table(["", "MNIST", "Fashion-MNIST", "letter"], rows, 1)


def _beyond_alpha() -> str:
    cells = _cells("beyond")
    rows = (
        [alpha, _gain(row, cells[data, "ce", alpha])]
        for (data, method, alpha), row in cells.items()
        if method == "ce+lm"
    )
    return _table(["α", "Gain over `ce`"], rows, 0)


def _beyond_heads() -> str:
    cells, nets = _cells("beyond"), ("ce", "ce+lm-0.001")
    own = (
        {**row, "mean": str(100 - float(row["mean"]))} for row in (cells["mnist", net, "600"] for net in nets)
    )
    rows = [["The net's own last layer", *map(_spread, own)]]
    for label, head in (("Linear SVM", "linear-svm"), ("GAMM", "gamm"), ("Tuned GAMM", "gamm-tuned")):
        rows.append([label, *(_spread(cells["mnist", f"{head} on {net}", "600"]) for net in nets)])
    return _table(["Error", "On `ce`", "On `ce+lm`"], rows, 1)


def _beyond_outliers() -> str:
    metrics = [
        f"{name}_{by}" for name in ("outlier_auroc", "outliers_rejected") for by in ("score", "softmax")
    ]
    rows = (
        [
            f"`{net.removesuffix('-0.001')}`",
            *(_spread(_cells("beyond", metric)["mnist", net, "600"]) for metric in metrics),
        ]
        for net in ("ce", "mh", "ce+lm-0.001", "mh+lm-0.001")
    )
    return _table(
        ["Net", "AUROC, best score", "AUROC, softmax", "Caught, best score", "Caught, softmax"], rows, 1
    )


def _beyond_record() -> str:
    cells = {method: row for (_, method, _), row in _cells("beyond").items() if row["experiment"] == "record"}
    rows = (
        [name, row["n"], _spread(row), "" if name == "best" else _gain(row, cells["best"])]
        for name, row in cells.items()
    )
    return _table(["Recipe", "Seeds", "Accuracy", "Against `best`"], rows, 1)


def _under_tests(columns: dict[str, str]) -> str:
    """`columns` gives each heading's metric."""
    cells = [_cells("beyond", metric) for metric in columns.values()]
    rows = ([name, *(_spread(each["mnist", name, ""]) for each in cells)] for name in _METHODS)
    return _table(["", *columns], rows, 1)


def _beyond_robustness() -> str:
    tests = (f"{kind} {strength}" for kind, strengths in _STRENGTHS.items() for strength in strengths)
    columns = {"Plain": "accuracy", **{test: f"accuracy@{test}" for test in (*tests, "USPS")}}
    return _under_tests(columns)


def _beyond_calibration() -> str:
    columns = {"ECE, %": "ece@plain", "After scaling": "ece@scaled"}
    columns |= {"Log loss": "log_loss@plain", "After scaling ": "log_loss@scaled"}
    return _under_tests(columns)


def _speed() -> str:
    page = (ROOT / "docs/speed.md").read_text("utf-8")
    gamm = re.findall(r"geometric mean of the speed-ups is \*\*([\d.]+)×", page)[0]
    alone, stacked = re.findall(r"tuned loop, `ce` \| ([\d.]+)× \| ([\d.]+)×", page)[0]
    return (
        f"On one thread with AVX-512, GAMM trains [{gamm} times as fast](docs/speed.md) as the authors' "
        f"BudgetedSVM, and LeNet\n{alone} to {stacked} times as fast as a tuned PyTorch loop."
    )


def draw_robustness(file: Path) -> None:
    figure = Figure(figsize=(8, 2.9), layout="constrained")
    labels = "Noise, standard deviation", "Rotation, degrees", "PGD, ε"
    for axes, (kind, strengths), label in zip(figure.subplots(1, 3), _STRENGTHS.items(), labels, strict=True):
        metrics = ["accuracy", *(f"accuracy@{kind} {strength}" for strength in strengths)]
        for index, name in enumerate(_METHODS):
            rows = [_cells("beyond", metric)["mnist", name, ""] for metric in metrics]
            means, stds = ([float(row[key]) for row in rows] for key in ("mean", "std"))
            axes.errorbar([0, *strengths], means, stds, label=name, markersize=4, **look(index))
        axes.set(xlabel=label, xticks=[0, *strengths])
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Accuracy, %")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(file, dpi=150)


def _report_table(name: str) -> Callable[[], str]:
    def quote() -> str:
        lines = (ROOT / "reports/published/tables" / f"{name}.md").read_text("utf-8").splitlines()
        return "\n".join(line for line in lines if line.startswith("|"))

    return quote


_QUOTES: dict[str, Callable[[], str]] = {
    "counts": _counts,
    "headlines": _headlines,
    "speed": _speed,
    "beyond": _beyond,
    "beyond-errors": _beyond_errors,
    "beyond-sizes": _beyond_sizes,
    "beyond-penalties": _beyond_penalties,
    "beyond-alpha": _beyond_alpha,
    "beyond-heads": _beyond_heads,
    "beyond-outliers": _beyond_outliers,
    "beyond-record": _beyond_record,
    "beyond-robustness": _beyond_robustness,
    "beyond-calibration": _beyond_calibration,
    "margin-gains": _margin_gains,
    "mean-gains": _report_table("mnist.gains"),
    "curves": _curves,
    "planes": _report_table("real.planes"),
    "mnist-offset": _mnist_offset,
    "mnist-decay": _decay,
    "cifar10-sample": _report_table("cifar10-sample.published"),
    **{name: _report_table(f"_{name}") for name in ("agreement", "claims.nets", "claims.gamm")},
}

if __name__ == "__main__":
    draw_robustness(ROOT / "docs/figures/robustness.png")
    for path in PAGES:
        path.write_text(with_quotes(path.read_text("utf-8")), "utf-8")
