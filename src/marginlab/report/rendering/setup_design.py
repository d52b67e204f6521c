"""An experiment's design in words. It follows the planned splits and runs, which the settings may not."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from marginlab._words import count_of
from marginlab.report.analysis.cells import CellResult, metric_names
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.further_tests import design_of_tests
from marginlab.report.rendering.phrases import listed, listed_numbers
from marginlab.study.planning.entries import spell
from marginlab.study.planning.plan import Experiment, Plan, SplitTask

Item = TypeVar("Item")
Key = TypeVar("Key")


def design_paragraph(experiment: Experiment, results: Results) -> str:
    """For an experiment that has planned runs."""
    plan, every = results.plan, [cell for cell in results.cells if cell.experiment is experiment]
    cells = [cell for cell in every if cell.runs]
    by_dataset = _grouped(cells, lambda cell: cell.dataset)
    schemes = _grouped(by_dataset, lambda name: _scheme(by_dataset[name], plan))
    where = "; and ".join(f"on {listed(names)}, {scheme}" for scheme, names in schemes.items())
    metrics = listed(results.output.metric(name).label for name in metric_names(experiment))
    sentences = [
        f"{experiment.title} ({experiment.name}) runs {where}.",
        *_sweeps(experiment, cells),
        *_subsets(experiment, cells, plan),
        f"It reports {metrics}.",
        *design_of_tests(next(results.grids(experiment)), results),
        *_left_out(every),
    ]
    if any(cell.runs[0].settings.get("outliers") for cell in cells):
        name = plan.settings["experiments"][experiment.name]["outliers"]
        sentences.append(f"The outliers are {plan.settings['datasets'][name].get('title') or name}.")
    if experiment.control:
        sentences.append("It is a control.")
    planned = {run.id for cell in cells for run in cell.runs}
    if missing := len(planned - results.records.keys()):
        sentences.append(f"Not finished: {missing:,} of its {count_of(len(planned), 'run')}.")
    return " ".join(sentences)


def _grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _splits(cell: CellResult, plan: Plan) -> list[SplitTask]:
    return [plan.splits[run.split] for run in cell.runs if run.split]


def _scheme(cells: list[CellResult], plan: Plan) -> str:
    """How the runs on one data set are repeated."""
    data, split = cells[0].data, cells[0].split
    assert data
    if split and (fold := split.fold):
        if data.in_order:
            return f"by one series of {fold.count} forward folds, each tested on later rows than it trains on"
        groups = " that keeps groups whole" if data.finding or data.parameters.get("group") else ""
        partitions = _counts(cells, "partition", runs_in_each=fold.count)
        return f"by stratified {fold.count}-fold cross-validation{groups}, with {partitions}"
    repeats = f"with {_counts(cells, 'repeat')}"
    if any(cell.draws_its_test_rows for cell in cells):
        return f"{repeats} that each draw their own data"
    redrawn = [len({each.id for each in _splits(cell, plan)}) > 1 for cell in cells]
    if not any(redrawn):
        return repeats
    uses_all_rows = any(cell.split is None for cell in cells)
    exception = ", except where all rows are used" if uses_all_rows else ""
    return f"{repeats} that each draw their own training subset{exception}"


def _counts(cells: list[CellResult], noun: str, runs_in_each: int = 1) -> str:
    """The most usual number, and the methods that have another."""
    by_count = _grouped(cells, lambda cell: len(cell.runs) // runs_in_each)
    usual, *others = sorted(by_count, key=lambda count: (-len(by_count[count]), -count))
    exceptions = "; ".join(
        f"{count} for {listed(dict.fromkeys(cell.label for cell in by_count[count]))}" for count in others
    )
    return count_of(usual, noun) + (f" ({exceptions})" if others else "")


def _sweeps(experiment: Experiment, cells: list[CellResult]) -> Iterator[str]:
    for key in experiment.axes:
        yield f"It sweeps {key} over {listed(dict.fromkeys(spell(cell.cell.values[key]) for cell in cells))}."


def _subsets(experiment: Experiment, cells: list[CellResult], plan: Plan) -> Iterator[str]:
    splits = (split for cell in cells for split in _splits(cell, plan))
    subsets = [split for split in splits if split.count or split.percent != 100]
    if not subsets:
        return
    if not {"percent", "count"} & set(experiment.axes):
        sizes = (f"{each.count:,} rows" if each.count else f"{spell(each.percent)}%" for each in subsets)
        yield f"The training size is {' or '.join(dict.fromkeys(sizes))}."
    kinds = (
        "the first rows" if kind == "first" else f"stratified, with {_seeds({each.seed for each in own})}"
        for kind, own in _grouped(subsets, lambda split: split.kind).items()
    )
    yield f"Training subsets are {', or '.join(kinds)}."


def _seeds(seeds: set[int]) -> str:
    return f"{'seed' if len(seeds) == 1 else 'seeds'} {listed_numbers(seeds)}"


def _left_out(cells: list[CellResult]) -> Iterator[str]:
    """A method may be left out at some sizes or on some data sets only."""
    for label, own in _grouped(cells, lambda cell: cell.label).items():
        skipped = [cell for cell in own if cell.cell.not_run]
        for reason, same in _grouped(skipped, lambda cell: cell.cell.not_run).items():
            places = (" at ".join(filter(None, (cell.dataset, cell.cell.setting))) for cell in same)
            where = "" if len(same) == len(own) else f" on {listed(places)}"
            yield f"{label} is not run{where}, since {reason}."
