"""An experiment's main tables: each metric, for every method and setting."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from marginlab._words import without_folders
from marginlab.report.analysis.grids import SIZES, Grid, Place, Row
from marginlab.report.analysis.labels import key_phrase, key_title, short_key, value_label
from marginlab.report.rendering.document import NOTE_MARKS, Bold, Table, Underlined
from marginlab.report.rendering.phrases import (
    NOTHING,
    as_means,
    cell_text,
    heading,
    measured,
    metric_notes,
    repeat_notes,
    seeds_mark,
)
from marginlab.study.settings.output import Metric

# With more columns than this, a cell's number of runs moves to a note.
_FEW_COLUMNS = 3


def main_table(grid: Grid) -> Table:
    return _metric_table(grid, grid.metric, grid.name)


def further_metric_tables(grid: Grid) -> Iterator[Table]:
    """Both all metrics side by side and a table for each. The report shows whichever is shorter."""
    if len(grid.metrics) < 2:
        return
    side_by_side = len(grid.columns) == 1
    texts = [marked_texts(grid, metric) for metric in grid.metrics]
    rows = {place: [each[place] for each in texts] for place in grid.cells}
    caption = (
        f"{grid.title}: metrics on the test rows, {as_means(grid)}.{legend_of_marks(grid, grid.metrics)}"
    )
    header = list(map(heading, grid.metrics))
    table = cell_table(grid, "metrics", caption, header, rows, _notes(grid, grid.metrics))
    yield replace(table, shown=side_by_side)
    for metric in grid.metrics[1:]:
        name = f"{grid.name}.{re.sub(r'[^A-Za-z0-9_]', '-', metric.name)}"
        yield replace(_metric_table(grid, metric, name), shown=not side_by_side)


def cell_table(
    grid: Grid,
    kind: str,
    caption: str,
    header: list[str],
    rows: dict[Place, list[str]],
    notes: Sequence[str] = (),
) -> Table:
    """A row for each cell. The setting is named only where there are several."""
    several = len(grid.columns) > 1
    corner = [column_heading(grid), *_row_header(grid)] if several else _row_header(grid)
    body = []
    for (row, column), texts in rows.items():
        setting = [grid.column_label(column)] if several else []
        body.append([*setting, *_row_names(grid, row), *texts])
    return Table(
        f"{grid.name}.{kind}",
        caption,
        "l" * len(corner) + "r" * len(header),
        corner + header,
        body,
        grouped=len(corner) > 1,
        notes=notes,
    )


def column_heading(grid: Grid) -> str:
    return "Size" if grid.axis in SIZES else key_title(grid.axis)


def _row_header(grid: Grid) -> list[str]:
    return ["Method", *(short_key(key, grid.experiment.axes) for key in grid.row_keys)]


def _row_names(grid: Grid, row: Row) -> list[str]:
    pairs = zip(grid.row_keys, row.values, strict=True)
    return [
        grid.method_label(row),
        *(NOTHING if text is None else value_label(key, text) for key, text in pairs),
    ]


def bold_places(grid: Grid, metric: Metric) -> set[Place]:
    """The best mean among the results on the same data."""
    best = {result for contest in grid.contests(metric) for result in contest.best}
    return {place for place, result in grid.cells.items() if result in best}


def underlined_places(grid: Grid, metric: Metric) -> set[Place]:
    """Those that were tested against the best, and are not significantly worse."""
    level = {result for contest in grid.contests(metric) for result in contest.level_with_best}
    return {place for place, result in grid.cells.items() if result in level}


def marked_texts(grid: Grid, metric: Metric, marks: dict[str, str] | None = None) -> dict[Place, str]:
    """`marks` replace the cells' numbers of runs."""
    texts = {place: cell_text(result, metric) for place, result in grid.cells.items()}
    for words, mark in (marks or {}).items():
        texts = {place: text.replace(words, mark) for place, text in texts.items()}
    bold = {place: Bold(texts[place]) for place in bold_places(grid, metric)}
    return texts | bold | {place: Underlined(texts[place]) for place in underlined_places(grid, metric)}


def legend_of_marks(grid: Grid, metrics: list[Metric]) -> str:
    contests = [contest for metric in metrics for contest in grid.contests(metric)]
    if any(contest.duels for contest in contests):
        return " Bold: best; underlined: not significantly worse."
    return " Bold: best." if any(contest.best for contest in contests) else ""


def _notes(grid: Grid, metrics: list[Metric]) -> list[str]:
    causes = {r.label: without_folders(r.failure.splitlines()[0])[:200] for r in grid.results if r.failure}
    notes = [*repeat_notes(grid), *(f"{label} failed: {why.rstrip('.')}." for label, why in causes.items())]
    if any(None in row.values for row in grid.rows):
        notes.append("A dash marks a setting that does not affect the method.")
    reasons = dict.fromkeys(result.cell.not_run for result in grid.results if result.cell.not_run)
    labels = ", ".join(dict.fromkeys(r.label for r in grid.results if r.cell.not_run))
    others = any(result.runs and not result.records for result in grid.results)
    which = f" ({labels})" if others else ""
    return [*notes, *(f"Not run{which}: {reason}." for reason in reasons), *metric_notes(grid, metrics)]


def _metric_table(grid: Grid, metric: Metric, name: str) -> Table:
    partial = {len(r.records): seeds_mark(r) for r in grid.results if not (r.gap or r.is_whole)}
    is_marked = len(grid.columns) > _FEW_COLUMNS and len(partial) <= len(NOTE_MARKS)
    counts = dict(zip(sorted(partial), NOTE_MARKS, strict=False)) if is_marked else {}
    texts = marked_texts(grid, metric, {partial[count]: mark for count, mark in counts.items()})
    notes = [*(f"{mark} Only n = {count} so far." for count, mark in counts.items()), *_notes(grid, [metric])]
    return grid_table(
        grid, name, measured(metric), f"{as_means(grid)}.{legend_of_marks(grid, [metric])}", texts, notes
    )


def grid_table(
    grid: Grid, name: str, quantity: str, ending: str, texts: dict[Place, str], notes: Sequence[str] = ()
) -> Table:
    """Methods against settings, with the longer side down the page. A row without any text is left out."""
    rows = [row for row in grid.rows if any((row, column) in texts for column in grid.columns)]
    columns = list(map(grid.column_label, grid.columns))
    body = [[texts.get((row, column), NOTHING) for column in grid.columns] for row in rows]
    corner, down, across = _row_header(grid), [_row_names(grid, row) for row in rows], columns
    is_wide = len(columns) > max(len(grid.rows), _FEW_COLUMNS) and not grid.row_keys
    if is_wide if grid.experiment.transposed is None else grid.experiment.transposed:
        corner, down, across = [key_title(grid.axis)], [[c] for c in columns], list(map(grid.label, rows))
        body = [list(row) for row in zip(*body, strict=True)]
    elif grid.axis:
        quantity += f", by {key_phrase(grid.axis)}"
    return Table(
        name,
        f"{grid.title}: {quantity}, {ending}",
        "l" * len(corner) + "r" * len(across),
        corner + across,
        [[*names, *row] for names, row in zip(down, body, strict=True)],
        grouped=len(corner) > 1,
        notes=notes,
    )
