"""What a report holds, in order: a first page, the experiments, and an appendix."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from marginlab._words import count_of
from marginlab.report.analysis.confusion import confusions
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.agreement import (
    agreement_section,
    different_table,
    plane_tables,
    published_tables,
)
from marginlab.report.rendering.calibration import calibration_parts
from marginlab.report.rendering.candidates import candidate_tables
from marginlab.report.rendering.charts import agreement_chart, bounds_chart, means_chart
from marginlab.report.rendering.claims import claims_section
from marginlab.report.rendering.contrasts import contrast_tables
from marginlab.report.rendering.controls import control_sentences, control_tables
from marginlab.report.rendering.correlations import bounds_section
from marginlab.report.rendering.details import detail_tables
from marginlab.report.rendering.document import Chapter, Exhibit, Picture, Table
from marginlab.report.rendering.effects import effects_chart, effects_table, interaction_sentence
from marginlab.report.rendering.findings import enough_labels
from marginlab.report.rendering.further_tests import sentences_of_tests, strength_charts, tables_of_tests
from marginlab.report.rendering.gains import gain_tables
from marginlab.report.rendering.heat_maps import confusion_parts, sweep_heat_maps
from marginlab.report.rendering.learning_curves import learning_curves
from marginlab.report.rendering.opening import opening
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.phrases import listed
from marginlab.report.rendering.planes import decision_regions, weights_data
from marginlab.report.rendering.provenance import provenance
from marginlab.report.rendering.ranks import rank_findings, rank_parts
from marginlab.report.rendering.setup import setup_section
from marginlab.report.rendering.tables import further_metric_tables, main_table
from marginlab.study.planning.plan import Experiment


class Contents(NamedTuple):
    """The body's first section is the first page, and the appendix's is the setup.

    `owners` gives the experiment of each figure that shows only one, by the figure's name.
    """

    body: list[Chapter]
    appendix: list[Chapter]
    owners: dict[str, str]


def contents_of(results: Results, page: Page) -> Contents:
    body, controls, further = [], [], []
    owners: dict[str, str] = {}
    explained: set[str] = set()
    for experiment in results.plan.experiments:
        main, rest = _experiment(experiment, results, page, explained)
        pictures = (each for each in (*main.exhibits, *rest) if isinstance(each, Picture))
        owners |= {picture.name: experiment.name for picture in pictures}
        if main.exhibits and experiment.control:
            controls.append(replace(main, title=f"Control: {main.title}", exhibits=main.exhibits + rest))
        elif main.exhibits:
            body.append(main)
            further.append(Chapter(f"More on “{main.title}”", exhibits=rest))
    first, agreement = opening(results), list(agreement_section(results))
    _lead_with_a_figure(first, body, list(agreement_chart(results, page)), agreement)
    differences = Chapter("Results that differ from the papers", exhibits=list(different_table(results)))
    appendix = [
        setup_section(results),
        *claims_section(results),
        *([differences] if differences.exhibits else []),
        *controls,
        *_not_run(results),
        *further,
        *bounds_section(results),
        provenance(results),
    ]
    return Contents([first, *body, *agreement], appendix, owners)


def _lead_with_a_figure(
    first: Chapter, experiments: list[Chapter], charts: list[Picture], agreement: list[Chapter]
) -> None:
    """Our results against the published ones, or else the first experiment's means."""
    if charts:
        first.exhibits.append(charts[0])
        agreement[0].exhibits.extend(charts[1:])
    elif experiments and experiments[0].pictures:
        first.exhibits.append(experiments[0].pictures[0])
        experiments[0].exhibits.remove(first.exhibits[0])


def _experiment(
    experiment: Experiment, results: Results, page: Page, explained: set[str]
) -> tuple[Chapter, list[Exhibit]]:
    """Its section, and what belongs in the appendix. `explained` is what earlier sections have introduced."""
    section, rest = Chapter(experiment.title, list(filter(None, [experiment.note]))), list[Exhibit]()
    for grid in (grid for grid in results.grids(experiment) if grid.started):
        legends = {result.paper.legend for result in grid.results if result.paper and result.paper.legend}
        section.paragraphs.extend([*sorted(legends - explained), *_remarks(grid, results)])
        explained |= legends
        gains, effects = list(gain_tables(grid)), results.effects[grid.name]
        section.exhibits.extend([main_table(grid), *means_chart(grid, results, page), *gains[:1]])
        if effects:
            section.exhibits.extend([effects_table(grid, effects), effects_chart(grid, effects, page)])
        section.exhibits.extend([*contrast_tables(grid, results), *control_tables(grid, results)])
        section.exhibits.extend(decision_regions(grid, page))
        tests, charts = list(tables_of_tests(grid, results)), list(strength_charts(grid, results, page))
        in_body = 2 if grid.baselines else 1
        section.exhibits.extend([*tests[:in_body], *charts[:1], *calibration_parts(grid, results, page)])
        section.points.extend(sentences_of_tests(grid, results))
        rest += [*tests[in_body:], *charts[1:]]
        rest += [*gains[1:], *_further_tables(grid, results), *_further_pictures(grid, results, page)]
        if "weights" not in explained and any(r.data and r.data.source == "weights" for r in grid.results):
            explained.add("weights")
            rest.append(weights_data(grid.name, page))
    # The finding has room for one.
    if len(findings := rank_findings(results, experiment)) > 1:
        section.points.extend(findings)
    for ranks, pairs, diagram, cost in rank_parts(experiment, results, page):
        (section.exhibits if findings else rest).extend([ranks, diagram])
        rest += [pairs, cost]
    return section, rest


def _remarks(grid: Grid, results: Results) -> Iterator[str]:
    if grid.experiment.control:
        yield from control_sentences(grid, results)
        return
    if effects := results.effects[grid.name]:
        yield from interaction_sentence(grid, effects)
    yield from enough_labels(grid)


def _further_tables(grid: Grid, results: Results) -> list[Table]:
    return [
        *further_metric_tables(grid),
        *published_tables(grid, results),
        *plane_tables(grid, results),
        *candidate_tables(grid),
        *detail_tables(grid),
    ]


def _further_pictures(grid: Grid, results: Results, page: Page) -> Iterator[Exhibit]:
    yield from sweep_heat_maps(grid, page)
    yield from learning_curves(grid, page, results.method_names)
    yield from bounds_chart(grid, page)
    for number, confusion in enumerate(confusions(grid), 1):
        name = f"{grid.name}.confusion" + (f".{number}" if number > 1 else "")
        yield from confusion_parts(grid, confusion, name, page)


def _not_run(results: Results) -> Iterator[Chapter]:
    """A line for each experiment without a finished run. Its empty tables exist, for a paper to input."""
    grids = [grid for grid in results.grids() if not grid.started]
    points, tables = [], []
    for grid in grids:
        datasets = listed(dict.fromkeys(result.dataset for result in grid.results))
        runs = len({run.id for result in grid.results for run in result.runs})
        reasons = dict.fromkeys(r.cell.not_run for r in grid.results if r.cell.not_run and not runs)
        points.append(
            f"{grid.title} ({datasets}): {count_of(len(grid.cells), 'cell')}, {count_of(runs, 'run')}"
            + "".join(f"; {reason}" for reason in reasons)
            + "."
        )
        tables += [
            main_table(grid),
            *gain_tables(grid),
            *tables_of_tests(grid, results),
            *_further_tables(grid, results),
        ]
    if grids:
        hidden: list[Exhibit] = [replace(table, shown=False) for table in tables]
        yield Chapter("Not run", ["These experiments have no finished run."], points, hidden)
