"""Our results beside the published ones: for each experiment, and over the whole report."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from marginlab._words import count_of
from marginlab.report.analysis.comparison import (
    EQUIVALENCE_LEVEL,
    VERDICTS,
    WIDE_SPREAD,
    Comparison,
    figure_for,
)
from marginlab.report.analysis.grids import Grid, Place
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import Spread
from marginlab.report.rendering.beside import comparisons_by_table, published_decimals, published_text
from marginlab.report.rendering.document import Bold, Chapter, Table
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
from marginlab.study.settings.output import Metric

_USUAL_MARGIN = "a tenth of the published error and at least 0.25 points"
_FEWEST_FOR_A_LEANING = 20


def tally(comparisons: Iterable[Comparison]) -> Counter[str]:
    """How often each verdict was reached."""
    return Counter(each.verdict for each in comparisons if each.judged)


def _rule(comparisons: Iterable[Comparison]) -> str:
    given = {each.has_own_margin for each in comparisons}
    margin = _USUAL_MARGIN
    if True in given:
        margin = "given with the published figure" + (f", or else {margin}" if False in given else "")
    return (
        "A result agrees if Welch's 90% interval of the difference lies within the margin, which is "
        f"{margin}. It is better or worse if the interval lies wholly outside, and otherwise open."
    )


def published_sources(results: Results) -> Iterator[str]:
    """Where the published figures come from."""
    if results.output.claims or any(not result.experiment.published for result in results.comparisons):
        yield (
            "Published figures: Jimeno Yepes, Hyperplane bounds for neural feature mappings, "
            "arXiv:2201.05799; Djuric, Wang and Vucetic, Growing Adaptive Multi-hyperplane Machines, "
            "ICML 2020."
        )
    for experiment in results.plan.experiments:
        if experiment.published:
            yield f"The published figures for “{experiment.title}” are those in {experiment.published}."


def agreement_sentences(results: Results) -> Iterator[str]:
    if verdicts := tally(results.all_comparisons):
        yield (
            f"{count_of(verdicts.total(), 'result')} can be set beside a published one: "
            f"{verdicts['agrees']} shown to agree, {verdicts['better']} better, {verdicts['worse']} "
            f"worse and {verdicts['open']} open."
        )


def published_tables(grid: Grid, results: Results) -> Iterator[Table]:
    if not grid.experiment.control:
        for kind, metric, known in comparisons_by_table(grid, results):
            yield _published_table(grid, kind, metric, known)


def _published_table(grid: Grid, kind: str, metric: Metric, known: dict[Place, Comparison]) -> Table:
    # With nothing finished, the file still lists what the papers give.
    compared = {place: found for place, found in known.items() if found.result.records} or known
    tested = any(found.judged for found in compared.values())
    rows = {
        place: [
            cell_text(grid.cells[place], metric),
            published_text(found),
            _verdict_text(found),
            *(_closeness_texts(found) if tested else ()),
        ]
        for place, found in compared.items()
    }
    caption = f"{grid.title}: {measured(metric)}, {as_means(grid)}, beside the published figure."
    if tested:
        caption += " The difference is ours minus theirs, with Welch's 90% interval."
    notes = []
    if any(found.wide for found in compared.values()):
        notes.append(f"† Our spread is over {WIDE_SPREAD} times the published one.")
    if differences := dict.fromkeys(text for found in compared.values() for text in found.differences):
        notes.append(f"Where not comparable: {'; '.join(differences)}.")
    if left_out := len(known) - len(compared):
        notes.append(f"Not run, and so left out: {count_of(left_out, 'published result')}.")
    header = ["Ours", "Published", "Verdict"]
    if tested:
        header += ["Difference", "Margin"]
    return cell_table(grid, kind, caption, header, rows, notes)


def _verdict_text(found: Comparison) -> str:
    if not found.ours:
        return NOTHING
    return f"{found.verdict}†" if found.wide else found.verdict


def plane_tables(grid: Grid, results: Results) -> Iterator[Table]:
    if grid.experiment.published:
        return
    rows = {}
    for place, result in grid.cells.items():
        figure, planes = figure_for(result), result.spread("planes")
        if result in results.comparisons and figure and figure.planes_per_class and planes and result.data:
            classes = result.data.shape.classes
            ours = Spread(planes.mean / classes, planes.std and planes.std / classes, planes.n)
            rows[place] = [plus_minus(ours, 1), str(figure.planes_per_class)]
    if rows:
        caption = f"{grid.title}: planes for each class, {as_means(grid)}, beside the paper's means."
        yield cell_table(grid, "planes", caption, ["Ours", "Published"], rows)


def verdict_rules(results: Results) -> Iterator[str]:
    if not (judged := [each for each in results.all_comparisons if each.judged]):
        return
    paragraph = f"Each result that follows a paper's protocol is judged. {_rule(judged)}"
    if any(not each.result.experiment.published for each in judged):
        paragraph += (
            " We chose that margin after seeing our first 103 results, and have kept it since. Both sides "
            "use the same test rows, so the interval covers chance in training alone, and another draw of "
            "synthetic data can show as a difference."
        )
    if any(each.result.experiment.published for each in judged):
        paragraph += (
            " An experiment with its own table of published figures is taken to follow that paper's "
            "protocol, on the same data. Nothing checks this."
        )
    yield paragraph


def agreement_section(results: Results) -> Iterator[Chapter]:
    if tally(results.all_comparisons):
        paragraph = (
            "A result agrees with the published one only if it is shown to lie close to it, and is open "
            "where the runs show neither that nor a difference."
        )
        yield Chapter("Against the papers", [paragraph], list(_leanings(results)), [_counts(results)])


def _leanings(results: Results) -> Iterator[str]:
    """Differences too small for any one test can still all point one way."""
    for grid in results.grids():
        for _, metric, known in comparisons_by_table(grid, results):
            gaps = [
                each.ours.mean - each.published.mean for each in known.values() if each.ours and each.judged
            ]
            if len(gaps) >= _FEWEST_FOR_A_LEANING:
                unit = " points" if metric.in_percent else ""
                yield (
                    f"{grid.title}: our {metric.label} is above the published one in "
                    f"{sum(gap > 0 for gap in gaps)} of {len(gaps)} cells, and the median difference is "
                    f"{fixed(statistics.median(gaps), metric.decimals)}{unit}."
                )


def _closeness_texts(found: Comparison) -> list[str]:
    if not found.judged:
        return [NOTHING] * 2
    return [
        with_interval(found.difference(EQUIVALENCE_LEVEL), found.metric.decimals),
        fixed(found.margin, published_decimals(found.metric)),
    ]


def _counts(results: Results) -> Table:
    groups = defaultdict(list)
    for comparison in results.all_comparisons:
        if not (experiment := comparison.result.experiment).control:
            groups[experiment.name, experiment.title].append(comparison)
    named = [(title, found) for (_, title), found in groups.items()]
    if len(named) > 1:
        named.append((Bold("All"), [each for found in groups.values() for each in found]))
    rows = []
    for title, found in named:
        verdicts = tally(found)
        counts = (len(found), sum(each.ours is not None for each in found), verdicts.total())
        agree, *others = (verdicts[word] for word in VERDICTS)
        strictly = sum(each.within_a_tenth for each in found)
        rows.append([title, *map(str, counts), f"{agree} ({strictly})", *map(str, others)])
    header = ["Experiment", "Published", "Finished", "Judged", "Agree", "Better", "Worse", "Open"]
    caption = (
        "Results that have a published figure: how many are finished, how many of those are comparable and "
        "so judged, and their verdicts. In brackets are those that agree even without the least margin of "
        "0.25 points."
    )
    return Table("_agreement", caption, "p" + "r" * 7, header, rows)


def different_table(results: Results) -> Iterator[Table]:
    rows, in_percent = [], True
    for grid in results.grids():
        for _, metric, known in comparisons_by_table(grid, results):
            for (row, column), found in known.items():
                if found.verdict in ("better", "worse"):
                    place = found.result.dataset + (f", {grid.column_label(column)}" if grid.axis else "")
                    figures = (
                        cell_text(found.result, metric),
                        published_text(found),
                        *_closeness_texts(found),
                    )
                    rows.append([place, grid.label(row), metric.label, *figures, found.verdict])
                    in_percent = in_percent and metric.in_percent
    if rows:
        caption = (
            f"The results that differ from the published ones, {'in percent, ' if in_percent else ''}with "
            "Welch's 90% interval of ours minus theirs."
        )
        header = ["Data", "Method", "Test", "Ours", "Published", "Difference", "Margin", "Ours is"]
        yield Table("_different", caption, "lllrrrrl", header, rows)
