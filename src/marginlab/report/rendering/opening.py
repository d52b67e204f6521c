"""A report's first page: the question, each experiment's finding, and how any published claims held up."""

from collections.abc import Iterator

from marginlab._words import count_of
from marginlab.datasets.catalogue import SOURCES
from marginlab.features.leaks import leakage_notice, seen_values_notice
from marginlab.report.analysis.estimates import SEEDS
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.agreement import agreement_sentences
from marginlab.report.rendering.claims import claims_sentences
from marginlab.report.rendering.document import Chapter, Titled
from marginlab.report.rendering.findings import finding
from marginlab.report.rendering.phrases import listed, unavailable_notes
from marginlab.study.settings.output import METRICS, MetricSettings
from marginlab.study.store.archive_plan import ArchivePlan


def opening(results: Results) -> Chapter:
    findings: list[str] = [
        Titled(experiment.title, text)
        for experiment in results.plan.experiments
        if (text := finding(experiment, results))
    ]
    notes = [*claims_sentences(results), *agreement_sentences(results), *_caveats(results)]
    return Chapter("In short", [*_question(results), *_leaks(results)], findings, notes=notes)


def _question(results: Results) -> Iterator[str]:
    questions = []
    if any(grid.baselines for grid in results.grids()):
        questions.append("which methods beat each experiment's baseline")
    if results.output.claims or any(each.judged for each in results.all_comparisons):
        questions.append("whether the published results hold")
    if questions:
        yield f"This study asks {', and '.join(questions)}. Brackets hold 95% intervals."


def _leaks(results: Results) -> Iterator[str]:
    datasets = {result.dataset: result.data for result in results.cells if result.data}
    yield from (f"{name}: {leakage_notice(data.telling)}" for name, data in datasets.items() if data.telling)
    yield from (
        f"{name}: {seen_values_notice(data.by_heart)}" for name, data in datasets.items() if data.by_heart
    )


def _caveats(results: Results) -> Iterator[str]:
    if missing := len(results.plan.runs) - len(results.records):
        idle = [
            f"“{grid.title}”" for grid in results.grids() if not (grid.started or grid.experiment.control)
        ]
        yield (
            f"This report is incomplete: {missing:,} of {count_of(len(results.plan.runs), 'run')} have not "
            f"been trained, or failed{f', including all of {listed(idle)}' if idle else ''}."
        )
    if diverged := sum(record["status"] == "diverged" for record in results.records.values()):
        yield f"{count_of(diverged, 'run')} diverged. A cell with such a run has no mean."
    # An export's report is by its nature of stored runs, and its provenance says so.
    if not isinstance(results.plan, ArchivePlan):
        yield from _from_another_copy(results)
    names = dict.fromkeys(name for experiment in results.plan.experiments for name in experiment.metrics)
    for name in (name for name in names if name not in METRICS and results.records):
        if not results.output.metrics.get(name, MetricSettings()).better:
            yield (
                f"{name} gives right and wrong scores the same value, so lower is taken to be better. Set "
                "report.metrics to change that."
            )
    yield from unavailable_notes(results.cells, list(map(results.output.metric, names)))
    grids = [grid for grid in results.grids() if not grid.experiment.control]
    if any(lead.size.test == SEEDS for grid in grids for lead in grid.gains().values()):
        yield "Where runs have no stored scores, a finding holds for its own test set only."
    if any(len(grid.data_keys) < len(grid.experiment.axes) and grid.rankings() for grid in grids):
        yield (
            "The best of a method's swept settings is picked by its test score, which flatters it. "
            "To choose a setting on the training rows, tune it."
        )


def _from_another_copy(results: Results) -> Iterator[str]:
    """A plan borrows every data set and module that the folder lacks, even one without a stored run."""
    borrowed, shown = results.plan.borrowed, [result for result in results.cells if result.records]
    stored = (
        r for r in shown if r.cell.dataset in borrowed and r.data and not SOURCES[r.data.source].synthetic
    )
    if datasets := dict.fromkeys(result.dataset for result in stored):
        yield (
            f"The results on {listed(datasets)} come from stored runs, and are those of another copy of "
            "the data."
        )
    if modules := [name for name in borrowed if any(name in result.runs[0].own_code for result in shown)]:
        yield (
            f"The results that use {listed(modules)} come from stored runs, and are those of another copy of "
            "the code."
        )
