"""Our results beside the published ones: for each experiment, and over the whole report."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from marginlab._words import count_of
from marginlab.report.analysis.comparison import NO_DIFFERENCE, WIDE_SPREAD, Comparison
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import LEVEL
from marginlab.report.rendering.controls import control_sentences
from marginlab.report.rendering.document import Bold, Section, Table
from marginlab.report.rendering.phrases import (
    NOTHING,
    PUBLISHED_DECIMALS,
    cell_text,
    fixed,
    measured,
    p_value,
    plus_minus,
    repeats_note,
    with_interval,
)
from marginlab.report.rendering.tables import cell_table

_RULE = "the means lie within 2√(s₁² + s₂²)"
_FEWEST_FOR_A_LEANING = 20


class Tally(NamedTuple):
    """The verdicts of the lenient rule, and the outcomes of Welch's test."""

    verdicts: Counter[str]
    tests: Counter[str]

    @property
    def different(self) -> int:
        return self.tests["better"] + self.tests["worse"]


def tally(comparisons: Iterable[Comparison]) -> Tally:
    judged = [each for each in comparisons if each.judged]
    return Tally(Counter(c.verdict for c in judged), Counter(c.test.outcome for c in judged if c.test))


def agreement_sentences(results: Results) -> Iterator[str]:
    verdicts, tests = found = tally(results.comparisons.values())
    if verdicts:
        yield (
            f"Against the papers, over {count_of(verdicts.total(), 'comparable result')}: "
            f"{verdicts['agrees']} in agreement, {verdicts['better']} better and {verdicts['worse']} worse, "
            "by a lenient rule of two standard deviations."
        )
    if tests:
        sides = f": {tests['better']} in our favour and {tests['worse']} against us" * bool(found.different)
        share = f"{found.different} of {tests.total()}"
        yield f"Welch's test with Holm's correction finds {share} different{sides}."


def published_tables(grid: Grid, results: Results) -> Iterator[Table]:
    known = {place: results.comparisons[r] for place, r in grid.cells.items() if r in results.comparisons}
    compared = {place: found for place, found in known.items() if grid.cells[place].records}
    if not known or grid.experiment.control:
        return
    # With nothing finished, the file still lists what the papers give.
    compared, metric = compared or known, grid.output.metric(grid.experiment.metric)
    tested = any(found.test for found in compared.values())
    rows = {
        place: [
            cell_text(grid.cells[place], metric),
            plus_minus(found.published, min(metric.decimals, PUBLISHED_DECIMALS)),
            found.verdict + "†" * found.wide if found.ours else NOTHING,
            *(_test_texts(found, metric.decimals) if tested else ()),
        ]
        for place, found in compared.items()
    }
    caption = (
        f"{grid.title}: {measured(metric)}, beside the published figure. {repeats_note(grid)} "
        f"A result agrees when {_RULE}."
    )
    if tested:
        caption += f" {_test_note(results)} It is bold below {LEVEL}."
    if any(found.wide for found in compared.values()):
        caption += f" †: our spread is over {WIDE_SPREAD} times the published one."
    if differences := dict.fromkeys(text for found in compared.values() for text in found.differences):
        caption += f" Where not comparable: {'; '.join(differences)}."
    if left_out := len(known) - len(compared):
        caption += f" Not run, and so left out: {count_of(left_out, 'published result')}."
    header = ["Ours", "Published", "Verdict", *["Difference", "p"] * tested]
    yield cell_table(grid, "published", caption, header, rows)


def agreement_section(results: Results) -> Iterator[Section]:
    if not tally(results.comparisons.values()).verdicts:
        return
    paragraph = (
        "Each result that follows a paper's protocol is judged twice. By the lenient rule it agrees when "
        f"{_RULE}. Welch's test asks whether the two means could be equal, given both spreads and both "
        "numbers of runs. It covers chance in training alone, so another draw of synthetic data can show as "
        "a difference."
    )
    paragraphs = [paragraph, *_leanings(results), *control_sentences(results)]
    yield Section("Against the papers", paragraphs, tables=[_counts(results), *_different(results)])


def _leanings(results: Results) -> Iterator[str]:
    """Differences too small for any one test can still all point one way."""
    for grid in results.grids():
        metric = grid.output.metric(grid.experiment.metric)
        found = (results.comparisons.get(result) for result in grid.results)
        gaps = [each.ours.mean - each.published.mean for each in found if each and each.ours and each.judged]
        if len(gaps) >= _FEWEST_FOR_A_LEANING:
            yield (
                f"{grid.title}: our {metric.label} is above the published one in "
                f"{sum(gap > 0 for gap in gaps)} of {len(gaps)} cells, and the median difference is "
                f"{fixed(statistics.median(gaps), metric.decimals)} points."
            )


def _test_note(results: Results) -> str:
    count = tally(results.comparisons.values()).tests.total()
    return (
        "The difference is ours minus the published, with Welch's 95% interval. "
        f"p is two-sided, after Holm's correction over the report's {count_of(count, 'test')}."
    )


def _test_texts(comparison: Comparison, decimals: int) -> list[str]:
    if not (test := comparison.test):
        return [NOTHING] * 2
    p = p_value(test.adjusted_p)
    return [with_interval(test.difference, decimals), p if test.outcome == NO_DIFFERENCE else Bold(p)]


def _counts(results: Results) -> Table:
    groups = defaultdict(list)
    for result, comparison in results.comparisons.items():
        if not result.experiment.control:
            groups[result.experiment.name, result.experiment.title].append(comparison)
    named = [(title, found) for (_, title), found in groups.items()]
    if len(named) > 1:
        named.append((Bold("All"), [each for found in groups.values() for each in found]))
    rows = []
    for title, found in named:
        verdicts, tests = tally(found)
        counts = (
            *(len(found), sum(each.ours is not None for each in found), verdicts.total()),
            *(verdicts[word] for word in ("agrees", "better", "worse")),
            *(tests[word] for word in ("better", "worse")),
        )
        rows.append([title, *map(str, counts)])
    header = [
        "Experiment",
        "Published",
        "Finished",
        "Judged",
        "Agree",
        "Better",
        "Worse",
        "Welch better",
        "Welch worse",
    ]
    caption = (
        "Results that have a published figure: how many are finished, how many of those are comparable and "
        "so judged, the lenient rule's verdicts, and how many Welch's test finds different at the "
        f"{LEVEL:.0%} level after Holm's correction."
    )
    return Table("_agreement", caption, "p" + "r" * 8, header, rows)


def _different(results: Results) -> Iterator[Table]:
    rows = []
    for grid in results.grids():
        metric = grid.output.metric(grid.experiment.metric)
        for (row, column), result in grid.cells.items():
            found = results.comparisons.get(result)
            if found and found.test and found.test.outcome != NO_DIFFERENCE:
                place = result.cell.dataset + (f", {grid.column_label(column)}" if grid.axis else "")
                published = plus_minus(found.published, min(metric.decimals, PUBLISHED_DECIMALS))
                figures = (
                    cell_text(result, metric),
                    published,
                    *map(str, _test_texts(found, metric.decimals)),
                )
                rows.append([place, grid.label(row), metric.label, *figures, found.test.outcome])
    if rows:
        caption = f"The results that differ from the published ones, in percent. {_test_note(results)}"
        header = ["Data", "Method", "Test", "Ours", "Published", "Difference", "p", "Ours is"]
        yield Table("_different", caption, "lllrrrrl", header, rows)
