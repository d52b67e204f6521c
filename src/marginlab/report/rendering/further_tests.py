"""The tables, figures and sentences about an experiment's further tests."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from marginlab._words import count_of
from marginlab.report.analysis.further_tests import count_retrained
from marginlab.report.analysis.grids import Grid, Place
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.beside import file_part
from marginlab.report.rendering.document import Picture, Table
from marginlab.report.rendering.gains import baseline_name, compact_gain
from marginlab.report.rendering.lines import looks_of
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.phrases import (
    as_means,
    axis_title,
    improvement,
    listed,
    measured,
    repeat_notes,
    unavailable_notes,
)
from marginlab.report.rendering.style import add_legend, literal, make_taller, panel_figure
from marginlab.report.rendering.tables import cell_table, column_heading, legend_of_marks, marked_texts
from marginlab.study.planning.entries import spell
from marginlab.study.planning.plan import Evaluation
from marginlab.study.settings.evaluations import PLAIN
from marginlab.study.settings.output import Metric

_STRENGTHS = {
    "noise": "Noise, standard deviation",
    "blur": "Blur, σ in pixels",
    "rotate": "Rotation, degrees",
    "contrast": "Share of contrast removed",
    "fgsm": "FGSM, ε",
    "pgd": "PGD, ε",
}


def tables_of_tests(grid: Grid, results: Results) -> Iterator[Table]:
    """Methods down and tests across: the first metric, its gains over the baseline, and any other metrics."""
    if not (tested := results.tested_grids(grid)):
        return
    yield _metric_table(grid, tested, grid.metric, "tests")
    if grid.baselines:
        yield _gains_table(grid, tested)
    for metric in grid.metrics[1:]:
        yield _metric_table(grid, tested, metric, f"tests.{file_part(metric)}")


def _header(tested: dict[str, Grid]) -> list[str]:
    return [name.capitalize() if name == PLAIN else name for name in tested]


def _metric_table(grid: Grid, tested: dict[str, Grid], metric: Metric, kind: str) -> Table:
    texts = [marked_texts(each, metric) for each in tested.values()]
    marks = max((legend_of_marks(each, [metric]) for each in tested.values()), key=len)
    caption = f"{grid.title}: {measured(metric)} under each test, {as_means(grid)}.{marks}"
    cells = [result for each in tested.values() for result in each.results]
    notes = [*repeat_notes(grid), *unavailable_notes(cells, [metric])]
    if retrained := sum(map(count_retrained, tested[PLAIN].cells.values())):
        notes.append(
            f"{count_of(retrained, 'model')} had not been kept, and the tests are of the same trained once "
            "more. So is the plain figure here, which may differ from the main table's."
        )
    rows = {place: [each[place] for each in texts] for place in grid.cells}
    return cell_table(grid, kind, caption, _header(tested), rows, notes)


def _gains_table(grid: Grid, tested: dict[str, Grid]) -> Table:
    tied = [replace(each, tied=(grid.experiment.baseline,)) for each in tested.values()]
    gains = [each.gains() for each in tested.values()]
    rows = {
        place: [
            compact_gain(found.get(each.cells[place]), grid.metric.decimals)
            for each, found in zip(tied, gains, strict=True)
        ]
        for place, result in tied[0].cells.items()
        if result in tied[0].baselines
    }
    caption = (
        f"{grid.title}: {improvement(grid.metric)}, over {baseline_name(grid)} under each test, ± half its "
        "95% interval. Bold: significant."
    )
    return replace(cell_table(tied[0], "tests.gains", caption, _header(tested), rows), shown=any(gains))


def strength_charts(grid: Grid, results: Results, page: Page) -> Iterator[Picture]:
    """A figure for each of the grid's columns, with a panel for each kind of test with several strengths."""
    tested, kinds = results.tested_grids(grid), defaultdict[tuple[str, int], dict[float, str]](dict)
    for name, test in results.evaluations_of(grid).items():
        if test.strength is not None:
            kinds[test.settings[test.kind], test.settings.get("steps", 0)][test.strength] = name
    series = {kind: {0.0: PLAIN} | names for kind, names in kinds.items() if len(names) > 1}
    looks = looks_of(grid.best_settings(grid.rows), results.method_names)
    for number, column in enumerate(grid.columns if series else (), 1):
        figure, panels = panel_figure(page, len(series), 1.7, 1.8, sharey=True)
        handles = {}
        for axes, ((kind, _), names) in zip(panels, series.items(), strict=True):
            for row, look in looks.items():
                spreads = ((x, tested[names[x]].cells[row, column].spread()) for x in sorted(names))
                points = [(x, found.mean, found.std or 0) for x, found in spreads if found]
                if len(points) > 1:
                    handles[grid.label(row)] = axes.errorbar(*zip(*points, strict=True), capsize=2, **look)
            is_first = axes.get_subplotspec().is_first_col()
            y_label = literal(axis_title(grid.metric), page, 1.7) if is_first else ""
            axes.set(xlabel=literal(_STRENGTHS[kind], page, 1.9), ylabel=y_label)
        if handles:
            make_taller(figure, add_legend(figure, handles, page, figure.get_figwidth()))
            where = f" ({grid.column_label(column)})" if grid.columns[1:] else ""
            caption = f"{grid.title}{where}: test {grid.metric.label} against strength, {as_means(grid)}."
            yield Picture(f"{grid.name}.tests" + (f".{number}" if number > 1 else ""), caption, figure)


def sentences_of_tests(grid: Grid, results: Results, method: str | None = None) -> Iterator[str]:
    """Under which tests each method, or just this one, differs from the baseline in the first column."""
    tested = results.tested_grids(grid)
    kinds = {name: test.kind for name, test in results.evaluations_of(grid).items()}
    gains = {
        name: each.gains() for name, each in tested.items() if kinds.get(name, "temperature") != "temperature"
    }
    first: list[Place] = [(row, grid.columns[0]) for row in grid.best_settings(grid.rows)] if gains else []
    for place in first:
        leads = {name: lead for name in gains if (lead := gains[name].get(tested[name].cells[place]))}
        if not leads or method not in (None, place[0].method):
            continue
        wins, losses = (
            [name for name in leads if getattr(leads[name], key)] for key in ("is_win", "is_loss")
        )
        baseline = grid.name_of(grid.baselines[grid.cells[place]])
        clauses = [f"beats {baseline} under {_which(wins, len(leads))}"] if wins else []
        clauses += (
            [f"is behind {'it' if wins else baseline} under {_which(losses, len(leads))}"] if losses else []
        )
        words = ", and ".join(clauses) or f"is not shown to differ from {baseline} under any further test"
        where = f"{column_heading(grid)} {grid.column_label(place[1])}: " if grid.columns[1:] else ""
        yield f"{where}{grid.label(place[0])} {words}."


def _which(names: list[str], total: int) -> str:
    return "every further test" if len(names) == total > 2 else listed(names)


def design_of_tests(grid: Grid, results: Results) -> Iterator[str]:
    """What each test does, for the setup."""
    written = results.plan.settings["experiments"][grid.experiment.name].get("tests", {})
    tests = results.evaluations_of(grid)
    if parts := [f"{name} is {_described(test, written[name], results)}" for name, test in tests.items()]:
        yield f"Of its further tests, {'; '.join(parts)}."
    has_rows = any(result.data and not result.data.shape.images for result in grid.results)
    if has_rows and any(test.strength for test in tests.values()):
        yield "On rows, noise and ε are in standard deviations of each column."


def _described(test: Evaluation, written: dict[str, object], results: Results) -> str:
    settings, strength = test.settings, f"{test.strength or 0:g}"
    match test.kind:
        case "dataset":
            name = written["dataset"]
            return f"on {results.plan.settings['datasets'][name].get('title') or name}"
        case "attack":
            steps = f"PGD with {count_of(settings['steps'], 'step')}" if "steps" in settings else "FGSM"
            return f"{steps} on the margin, at ε = {strength} in the L∞ norm"
        case "transform":
            arguments = ", ".join(
                f"{key} = {spell(value)}" for key, value in settings.get("args", {}).items()
            )
            return f"after {settings['transform']}" + (f" ({arguments})" if arguments else "")
        case "temperature":
            return "after temperature scaling on the validation rows"
    return {
        "noise": f"with Gaussian noise of standard deviation {strength}",
        "blur": f"with a Gaussian blur of σ = {strength} pixels",
        "rotate": f"with the images turned by {strength} degrees",
        "contrast": f"with {test.strength or 0:.0%} of the contrast removed",
    }[settings["corrupt"]]
