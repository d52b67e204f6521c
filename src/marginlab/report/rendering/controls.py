"""Controls: variations on a paper's protocol that may explain a gap to its figures."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from marginlab._words import count_of
from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.comparison import Comparison, published_key, verdict
from marginlab.report.analysis.estimates import difference
from marginlab.report.analysis.grids import Grid, Place
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import Spread, share_interval
from marginlab.report.rendering.beside import comparisons_by_table, published_decimals
from marginlab.report.rendering.document import Table
from marginlab.report.rendering.phrases import (
    NOTHING,
    as_means,
    cell_text,
    fixed,
    measured,
    plus_minus,
    with_interval,
)
from marginlab.report.rendering.tables import cell_table
from marginlab.study.settings.output import COMPLEMENTS, Metric


class _Control(NamedTuple):
    """`main` is the cell that is judged against the same published figure, if there is one."""

    result: CellResult
    ours: Spread
    published: Spread
    margin: float
    main: CellResult | None


def control_tables(grid: Grid, results: Results) -> Iterator[Table]:
    for kind, metric, controls in _controls(grid, results):
        yield _control_table(grid, kind, metric, controls)


def _control_table(grid: Grid, kind: str, metric: Metric, controls: dict[Place, _Control]) -> Table:
    # Wilson's interval is for a share of the rows of one test set.
    is_share = metric.name in COMPLEMENTS and not grid.experiment.folds
    has_main = any(each.main for each in controls.values())
    rows = {}
    for place, (result, ours, published, _, main) in controls.items():
        rows[place] = [plus_minus(published, published_decimals(metric)), cell_text(result, metric)]
        if has_main:
            change = difference(result, main, metric) if main else None
            rows[place] += [
                cell_text(main, metric) if main else NOTHING,
                with_interval(change, metric.decimals),
            ]
        elif is_share:
            ends = share_interval(ours.mean, result.test_rows)
            rows[place].append(" to ".join(fixed(end, metric.decimals) for end in ends))
    caption = f"{grid.title}: {measured(metric)}, {as_means(grid)}, beside the published figure."
    header = ["Published", "Control"]
    if has_main:
        header += ["Main table", "Change"]
        caption += " The change is the control minus the main table's cell, with a 95% interval."
    elif is_share:
        header.append("Interval")
        test_rows = next(iter(controls.values())).result.test_rows
        caption += (
            f" The 95% interval is Wilson's, and covers the choice of the {test_rows:,} test rows alone."
        )
    return cell_table(grid, kind, caption, header, rows)


def control_sentences(grid: Grid, results: Results) -> Iterator[str]:
    """How much of the gap to the published figures a control closes."""
    for _, metric, controls in _controls(grid, results):
        usual = ((each, each.main.spread(metric.name)) for each in controls.values() if each.main)
        if pairs := [(each, found) for each, found in usual if found]:
            yield _control_sentence(grid, metric, pairs)


def _control_sentence(grid: Grid, metric: Metric, pairs: list[tuple[_Control, Spread]]) -> str:
    """Each pair is a control, and the main table's result."""
    control = statistics.fmean(abs(each.ours.mean - each.published.mean) for each, _ in pairs)
    main = statistics.fmean(abs(usual.mean - each.published.mean) for each, usual in pairs)
    unit = "points" if metric.in_percent else f"in {metric.label}"
    sentence = (
        f"Over {count_of(len(pairs), 'cell')}, this control lies "
        f"{fixed(control, metric.decimals)} {unit} from the published figures on average, where the main "
        f"table lies {fixed(main, metric.decimals)} from them."
    )
    ratios = [each.ours.std / usual.std for each, usual in pairs if each.ours.std and usual.std]
    if grid.experiment.resampled and ratios:
        verdicts = [verdict(each.ours, each.published, metric, each.margin) for each, _ in pairs]
        different = verdicts.count("better") + verdicts.count("worse")
        sentence += (
            f" New draws multiply the standard deviation by a median of {statistics.median(ratios):.1f}, "
            f"and by up to {max(ratios):.1f}. With them, {different} of these {len(pairs)} would be judged "
            "better or worse than the published figure."
        )
    return sentence


def _controls(grid: Grid, results: Results) -> Iterator[tuple[str, Metric, dict[Place, _Control]]]:
    if not grid.experiment.control:
        return
    judged = {_figure_key(each): each.result for each in results.all_comparisons if each.judged}
    for kind, metric, known in comparisons_by_table(grid, results):
        controls = {
            place: _Control(
                each.result, each.ours, each.published, each.margin, judged.get(_figure_key(each))
            )
            for place, each in known.items()
            if each.ours
        }
        if controls:
            yield kind, metric, controls


def _figure_key(found: Comparison) -> tuple[object, ...]:
    """Equal for the cells that are set beside the same published figure."""
    figure = found.result.cell.published and (found.metric.name, found.published)
    return published_key(found.result), figure
