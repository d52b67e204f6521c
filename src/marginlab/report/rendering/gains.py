"""Tables of each method's gain over its experiment's baseline."""

import math
from collections.abc import Iterator
from dataclasses import replace

from marginlab.report.analysis.baseline import Lead
from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.grids import Grid
from marginlab.report.rendering.document import Bold, Table
from marginlab.report.rendering.phrases import NOTHING, fixed, improvement, p_value, with_interval
from marginlab.report.rendering.tables import cell_table, grid_table

# A longer list gives way to a table with the main one's shape.
_MOST_ROWS = 24


def gain_tables(grid: Grid) -> Iterator[Table]:
    """The first is the one for the report's body."""
    if not grid.baselines:
        return
    against, compact = _against(grid), _over_the_baseline(grid)
    is_tested = bool(grid.gains())
    if len(against.rows) <= _MOST_ROWS or len(grid.columns) == 1:
        yield from (replace(against, shown=is_tested), replace(compact, shown=False))
    else:
        has_further_rivals = is_tested and len(grid.experiment.against) > 1
        yield from (replace(compact, shown=is_tested), replace(against, shown=has_further_rivals))


def baseline_name(grid: Grid) -> str:
    first = next(iter(grid.baselines.values()))
    return grid.name_of(first) if _is_alone(grid) else first.label


def _is_alone(grid: Grid) -> bool:
    return len({result.cell.method for result in grid.results}) == 1


def _against(grid: Grid) -> Table:
    baseline, *others = rivals = grid.experiment.against or (grid.experiment.baseline,)
    by_name = {(r.cell.method, r.cell.dataset, r.cell.setting): r for r in grid.results}
    tied, contests, gains = replace(grid, tied=rivals), grid.contests(), grid.gains()

    def lead(ours: CellResult, rival: str) -> Lead | None:
        if rival == baseline:
            return gains.get(ours)
        theirs = by_name[rival, ours.cell.dataset, ours.cell.setting]
        return next(filter(None, (contest.lead(ours, theirs) for contest in contests)), None)

    def texts(found: Lead | None) -> list[str]:
        return [with_interval(found.size, grid.metric.decimals), p_value(found.p)] if found else [NOTHING] * 2

    rows = {
        place: [text for rival in rivals for text in texts(lead(ours, rival))]
        for place, ours in tied.cells.items()
        if others or ours in grid.baselines
    }
    caption = f"{grid.title}: {improvement(grid.metric)}, with 95% intervals. p is after Holm's correction."
    labels = {result.cell.method: result.label for result in grid.results} | {baseline: baseline_name(grid)}
    header = [name for rival in rivals for name in (f"Over {labels[rival]}", "p")]
    return cell_table(tied, "against", caption, header, rows)


def compact_gain(lead: Lead | None, decimals: int) -> str:
    """The gain ± half its interval, in bold if it is significant."""
    if lead is None:
        return NOTHING
    half = lead.size.high - lead.size.mean
    words = fixed(lead.size.mean, decimals)
    words += "" if math.isnan(half) else f"\u00a0±\u00a0{fixed(half, decimals)}"
    return Bold(words) if lead.is_win or lead.is_loss else words


def _over_the_baseline(grid: Grid) -> Table:
    tied, gains = replace(grid, tied=(grid.experiment.baseline,)), grid.gains()
    texts = {
        place: compact_gain(gains.get(ours), grid.metric.decimals)
        for place, ours in tied.cells.items()
        if ours in grid.baselines
    }
    quantity = f"{improvement(grid.metric)}, over {baseline_name(grid)}"
    return grid_table(
        tied, f"{grid.name}.baseline", quantity, "± half its 95% interval. Bold: significant.", texts
    )
