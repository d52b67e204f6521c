"""The experimental setup: all that a paper's appendix must say for others to repeat the study."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from marginlab._words import count_of, duration
from marginlab.report.analysis.cells import CellResult, tuning_metric
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.document import Chapter, Table
from marginlab.report.rendering.provenance import environment
from marginlab.report.rendering.rules import rules
from marginlab.report.rendering.setup_design import design_paragraph
from marginlab.report.rendering.setup_settings import MOST_VALUES, data_settings, method_settings, spelt

_FAMILIES = {"nets": "All nets", "svm": "All machines", "baselines": "All baselines"}


def setup_section(results: Results) -> Chapter:
    cells = defaultdict(list)
    for result in (result for result in results.cells if result.runs):
        cells[result.experiment.name].append(result)
    records = results.records.values()
    # Repeats that share a tuning each record its time.
    tunings = {(record["data"], record["split"], record["tuning_seconds"]) for record in records}
    seconds = sum(record["seconds"] for record in records) + sum(spent for *_, spent in tunings)
    searches = list(_searches(cells, results))
    paragraphs = [
        *(design_paragraph(own[0].experiment, results) for own in cells.values()),
        "Runs have the seeds 0, 1 and so on."
        + (" Tuned settings are chosen on training rows alone." if searches else ""),
        *rules(results),
        " ".join(
            [
                *environment(results),
                f"Compute: {duration(seconds)} of tuning and training in "
                f"{count_of(len(results.records), 'finished run')}.",
            ]
        ),
    ]
    return Chapter("Experimental setup", paragraphs, exhibits=[_data(results), _settings(cells), *searches])


def _data(results: Results) -> Table:
    groups = defaultdict(list)
    for result in (result for result in results.cells if result.data):
        groups[result.cell.dataset].append(result)
    rows = []
    for cells in groups.values():
        tasks = list({run.data: results.plan.data[run.data] for cell in cells for run in cell.runs}.values())
        sizes = map(_sizes, cells)
        notes = [_pairs(data_settings(tasks)), *dict.fromkeys(task.finding for task in tasks)]
        rows.append([cells[0].dataset, *map(_span, zip(*sizes, strict=True)), "; ".join(filter(None, notes))])
    caption = "The data sets. One without test rows is tested on the rows that each run leaves out."
    return Table(
        "_setup.data",
        caption,
        "lrrrrp",
        ["Data set", "Classes", "Features", "Rows", "Test rows", "Settings"],
        rows,
    )


def _sizes(cell: CellResult) -> list[int]:
    """Local files may turn out to have other numbers of rows than the official ones."""
    assert cell.data
    shape, resized = cell.data.shape, cell.resized
    rows = (int(resized["rows"]), int(resized["test_rows"])) if resized else shape.rows
    return [shape.classes, shape.features, *rows]


def _settings(experiments: dict[str, list[CellResult]]) -> Table:
    labels = {run.id: cell.label for cells in experiments.values() for cell in cells for run in cell.runs}
    rows = []
    for name, cells in experiments.items():
        for family, title in _FAMILIES.items():
            methods = {
                label: method_settings(own)
                | ({"head_on": labels[net]} if (net := own[0].runs[0].net) else {})
                for label, own in _by_method(cells).items()
                if own[0].runs[0].family == family
            }
            first = next(iter(methods.values()), {})
            shared = {
                key: value
                for key, value in first.items()
                if all(each.get(key) == value for each in methods.values())
            }
            if len(methods) < 2:
                shared = {}
            if shared:
                rows.append([name, title, _pairs(shared)])
            for label, settings in methods.items():
                rows.append(
                    [
                        name,
                        label,
                        _pairs({key: value for key, value in settings.items() if key not in shared}),
                    ]
                )
    caption = (
        "Each method's settings, defaults included, under their keys in params.yaml. Those that are off or "
        "empty are left out, and a machine's alpha is its λ."
    )
    return Table("_setup.methods", caption, "llp", ["Experiment", "Method", "Settings"], rows, grouped=True)


def _by_method(cells: list[CellResult]) -> dict[str, list[CellResult]]:
    methods = defaultdict(list)
    for cell in cells:
        methods[cell.label].append(cell)
    return methods


def _searches(experiments: dict[str, list[CellResult]], results: Results) -> Iterator[Table]:
    rows = [
        [name, label, text]
        for name, cells in experiments.items()
        for label, own in _by_method(cells).items()
        for text in _searches_of(own, results)
    ]
    if rows:
        caption = (
            "What was tuned, by which measure and among which values, with the number of runs that chose "
            "each. † marks a value at an edge of three or more, beyond which a better one may lie."
        )
        yield Table("_setup.searches", caption, "llp", ["Experiment", "Method", "Search"], rows, grouped=True)


def _searches_of(cells: list[CellResult], results: Results) -> Iterator[str]:
    """A sweep may give one method other candidates in each cell, or none."""
    choices: dict[str, dict[str, str]] = defaultdict(dict)
    for cell in cells:
        assert cell.method
        for key, candidates in cell.method.search_space(cell.runs[0].settings).items():
            space = candidates if isinstance(candidates, str) else ", ".join(map(spelt, candidates))
            choices[f"{key} by {tuning_metric(cell, results.output).label}: {space}"] |= {
                record["id"]: _marked(record["chosen"][key], candidates)
                for record in cell.records
                if key in record["chosen"]
            }
    for search, by_run in choices.items():
        chosen = Counter(by_run.values())
        counts = [f"{value} ({count})" for value, count in chosen.most_common(MOST_VALUES)]
        if len(chosen) > MOST_VALUES:
            counts.append("others")
        yield f"{search}. Chosen: {', '.join(counts) or 'none yet'}"


def _marked(value: Any, candidates: list[Any] | str) -> str:
    is_grid = len(candidates) > 2 and all(isinstance(each, int | float) for each in candidates)
    at_an_edge = is_grid and value in (min(candidates), max(candidates))
    return f"{spelt(value)}†" if at_an_edge else spelt(value)


def _pairs(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}: {spelt(value)}" for key, value in settings.items())


def _span(numbers: tuple[int, ...]) -> str:
    return " to ".join(f"{number:,}" for number in dict.fromkeys([min(numbers), max(numbers)]))
