"""How reports write numbers and name things."""

from collections import defaultdict
from collections.abc import Iterable

from marginlab.report.analysis.labels import method_label
from marginlab.report.analysis.results import Grid, Result
from marginlab.report.analysis.statistics import Interval, Spread

NOTHING = "–"
AXES = {
    "percent": "Share of the training set",
    "count": "Training examples",
    "pattern": "Pattern",
    "noise": "Share of random labels",
    "features": "Dimension D",
    "weights": "Generating planes",
    "alpha": "Strength α",
}


def column_label(axis: str | None, value: str) -> str:
    if axis == "percent":
        return f"{value}%"
    return value.replace("x", "×") if axis == "pattern" else value


def size_label(result: Result) -> str:
    return f"{result.rows:,} examples"


def plus_minus(found: Spread | None) -> str:
    if found is None:
        return NOTHING
    return f"{found.mean:.2f}" + ("" if found.std is None else f"\u00a0±\u00a0{found.std:.2f}")


def with_interval(found: Interval | None) -> str:
    if found is None:
        return NOTHING
    return f"{found.mean:.2f} ({found.low:.2f} to {found.high:.2f})".replace("-", "−")


def p_value(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else "<0.001"


def significant(value: float) -> str:
    """Three significant digits, or all of a whole number's."""
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}").replace("-", "−")


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def run_counts(results: Iterable[Result]) -> str:
    return "n = " + " or ".join(map(str, sorted({len(result.runs) for result in results}))) + " runs"


def repeats_note(grid: Grid) -> str:
    """n, and what the ± varies over."""
    methods: dict[int, dict[str, None]] = defaultdict(dict)
    for (method, _), result in grid.cells.items():
        if result.runs:
            methods[len(result.runs)][method_label(method)] = None
    if not methods:
        return "Nothing was run."
    usual, *others = sorted(methods, reverse=True)
    if usual == 1:
        return "n = 1 run, so there is no spread."
    exceptions = "; ".join(f"n = {n} for {listed(methods[n])}" for n in others)
    whole = any(r.split and r.data and r.rows == r.data.shape.rows[0] for r in grid.cells.values())
    whole = whole or (grid.experiment.axis == "percent" and "100" in grid.columns)
    drawn = "and the data drawn" + ", except where all of it is used" * whole
    return (
        f"Mean ± standard deviation of n = {usual} runs{f' ({exceptions})' if others else ''}, "
        f"over the training seed {drawn if grid.experiment.resampled else 'alone'}."
    )
