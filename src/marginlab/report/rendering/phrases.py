"""How reports write numbers and describe what they measured."""

import math
from collections import defaultdict
from collections.abc import Iterable

from marginlab._words import count_of
from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.statistics import Interval, Spread
from marginlab.study.built_in_metrics import CALIBRATION_BINS
from marginlab.study.metrics import HOW_TO_GET_SCORES, Unavailable
from marginlab.study.settings.output import METRICS, Metric

NOTHING = "–"
NOT_RUN = "not run"
PUBLISHED_DECIMALS = 2
_WHY_UNAVAILABLE = {
    Unavailable.NO_SCORES: "for runs without stored scores. " + HOW_TO_GET_SCORES,
    Unavailable.NO_PROBABILITIES: "for methods that give margins and no probabilities.",
    Unavailable.UNDEFINED: "where its value is not a finite number.",
    Unavailable.NO_GRADIENT: "under attack for methods other than nets and machines, which have no gradient.",
    Unavailable.NO_VALIDATION_ROWS: (
        "after temperature scaling for methods without validation rows. A net gets them from "
        "nets.validation_share."
    ),
}
_DEFINITIONS = {
    "roc_auc": "AUC is of each class against the rest, averaged.",
    "ece": f"Calibration error is of the top class, over {CALIBRATION_BINS} bins.",
}


def size_label(result: CellResult) -> str:
    return f"{result.rows:,} examples"


def fixed(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−")


def plus_minus(found: Spread | None, decimals: int) -> str:
    if found is None:
        return NOTHING
    return fixed(found.mean, decimals) + (
        "" if found.std is None else f"\u00a0±\u00a0{found.std:.{decimals}f}"
    )


def with_interval(found: Interval | None, decimals: int) -> str:
    if found is None:
        return NOTHING
    return f"{fixed(found.mean, decimals)} ({interval_ends(found, decimals)})"


def interval_ends(found: Interval, decimals: int) -> str:
    return (
        "no spread"
        if math.isnan(found.low)
        else f"{fixed(found.low, decimals)} to {fixed(found.high, decimals)}"
    )


def points(found: Interval, metric: Metric) -> str:
    """A difference in a sentence, such as "4.5 points (2.7 to 6.3)"."""
    unit = "points" if metric.in_percent else f"in {metric.label}"
    return f"{fixed(found.mean, metric.decimals)} {unit} ({interval_ends(found, metric.decimals)})"


def p_value(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else "<0.001"


def significant(value: float) -> str:
    """Three significant digits, or all of a whole number's."""
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}").replace("-", "−")


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence_of(clauses: Iterable[str]) -> str:
    """Empty if there are none."""
    return (joined := "; ".join(clauses)) and f"{capitalised(joined)}."


def listed_numbers(numbers: set[int]) -> str:
    """Such as "3 and 7", or "0 to 4" where none between is missing."""
    is_a_range = len(numbers) > 2 and max(numbers) - min(numbers) == len(numbers) - 1
    return f"{min(numbers)} to {max(numbers)}" if is_a_range else listed(map(str, sorted(numbers)))


def gap_text(result: CellResult) -> str | None:
    if result.gap == "diverged":
        return f"diverged {result.diverged}/{len(result.runs)}"
    if result.failure is not None:
        return "failed"
    if result.gap and result.records:
        return f"missing {len(result.runs) - len(result.records)}/{len(result.runs)}"
    return result.gap and NOT_RUN


def cell_text(result: CellResult, metric: Metric) -> str:
    if result.unavailable(metric.name):
        return "unavailable"
    return gap_text(result) or plus_minus(result.spread(metric.name), metric.decimals) + seeds_mark(result)


def seeds_mark(result: CellResult) -> str:
    return "" if result.is_whole else f"\u00a0(n\u00a0=\u00a0{len(result.records)})"


def percent_decimals(grid: Grid) -> int:
    """For accuracies and other shares that stand beside the listed metrics."""
    return grid.output.metric("accuracy").decimals


def heading(metric: Metric) -> str:
    """Such as "Macro-F1, %". The name of a user's function stays as it was typed."""
    is_path = metric.label == metric.name and metric.name not in METRICS
    label = metric.label if is_path else capitalised(metric.label)
    return f"{label}, %" if metric.in_percent else label


def axis_title(metric: Metric) -> str:
    return f"Test {metric.label}, %" if metric.in_percent else f"Test {metric.label}"


def measured(metric: Metric) -> str:
    """Such as "test error in percent". Only a user's metric needs its direction spelt out."""
    text = f"test {metric.label}"
    if metric.in_percent:
        text += " in percent"
    if metric.name not in METRICS:
        text += f" ({'higher' if metric.higher_is_better else 'lower'} is better)"
    return text


def improvement(metric: Metric) -> str:
    """What a positive paired difference means."""
    text = f"{metric.label} {'gained' if metric.higher_is_better else 'saved'}"
    return f"{text}, in points" if metric.in_percent else text


def unavailable_notes(results: Iterable[CellResult], metrics: list[Metric]) -> list[str]:
    lacking: dict[Unavailable, dict[str, None]] = defaultdict(dict)
    for result in results:
        for metric in metrics:
            if reason := result.unavailable(metric.name):
                lacking[reason][metric.label] = None
    return [
        f"The {listed(labels)} {'is' if len(labels) == 1 else 'are'} unavailable {_WHY_UNAVAILABLE[reason]}"
        for reason, labels in lacking.items()
    ]


def metric_notes(grid: Grid, metrics: list[Metric]) -> list[str]:
    definitions = (_DEFINITIONS[metric.name] for metric in metrics if metric.name in _DEFINITIONS)
    return [*definitions, *unavailable_notes(grid.results, metrics)]


def run_counts(results: Iterable[CellResult]) -> str:
    counts = sorted({len(result.records) for result in results})
    return f"n = {' or '.join(map(str, counts)) or 0} {'run' if counts == [1] else 'runs'}"


def _methods_by_runs(grid: Grid) -> dict[int, dict[str, None]]:
    """By their planned numbers of runs, the largest first."""
    methods: dict[int, dict[str, None]] = defaultdict(dict)
    for result in sorted((result for result in grid.results if result.runs), key=lambda r: -len(r.runs)):
        methods[len(result.runs)][result.label] = None
    return methods


def as_means(grid: Grid) -> str:
    """A caption's clause on n, and on what the ± varies over."""
    if not (counts := list(_methods_by_runs(grid))):
        return "with no runs"
    if counts == [1]:
        return "from a single run"
    runs = f"up to {counts[0]}" if len(counts) > 1 else str(counts[0])
    if folds := grid.experiment.folds:
        is_series = all(result.data and result.data.in_order for result in grid.results)
        over = f"{runs} forward folds" if is_series else f"{runs} runs of {folds}-fold cross-validation"
    else:
        over = f"{runs} draws of the data" if grid.experiment.resampled else f"{runs} seeds"
    return f"as mean ± standard deviation of {over}"


def repeat_notes(grid: Grid) -> list[str]:
    """The exceptions to `as_means`."""
    _, *others = _methods_by_runs(grid).items() or [None]
    notes = [f"{listed(names)}: {count_of(count, 'run')}." for count, names in filter(None, others)]
    if grid.experiment.resampled and any(
        len(result.runs) > 1 and len({(run.data, run.split) for run in result.runs}) == 1
        for result in grid.results
    ):
        notes.append("Where all the training rows are used, only the seed varies.")
    return notes
