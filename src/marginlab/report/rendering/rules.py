"""The rules of the tests that a report used. They stand once, in its setup."""

from collections.abc import Iterator

from marginlab.report.analysis.estimates import DRAWS, FOLDS, ROWS, SEEDS
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.runs_variance import FEWEST_TO_MODERATE
from marginlab.report.analysis.statistics import LEVEL
from marginlab.report.rendering.agreement import verdict_rules

_COVERED = {
    FOLDS: "Tests over folds are corrected resampled t-tests, which allow for the rows that folds share.",
    ROWS: "Tests on one test set count both the seeds and the test rows, or their groups.",
    DRAWS: "Where each run draws its own data, the tests are paired t-tests over the draws.",
    SEEDS: "Tests of runs without stored scores count only the seeds, and so hold for this test set only.",
}


def rules(results: Results) -> Iterator[str]:
    grids = list(results.grids())
    used = {duel.difference.test for grid in grids for contest in grid.contests() for duel in contest.duels}
    used |= {lead.size.test for grid in grids for lead in grid.gains().values()}
    sentences = []
    if used:
        sentences += [
            f"Methods on the same data are tested in pairs, two-sided at the {LEVEL:.0%} level.",
            "Holm's correction covers the comparisons with the baseline as one family, and any other pair "
            "among all pairs. Intervals are not corrected.",
            *(words for test, words in _COVERED.items() if test in used),
        ]
    if any(each.prior for grid in grids for each in grid.same_data().values()):
        sentences.append(
            f"Among {FEWEST_TO_MODERATE} or more methods, each pair's variance is moderated by the others' "
            "(Smyth, 2004), but never lowered."
        )
    if any(ranks.can_be_tested for ranks in results.ranks):
        sentences.append("Across data sets we use Friedman's test, and Wilcoxon's with Holm's correction.")
    if sentences:
        yield " ".join(sentences)
    yield from verdict_rules(results)
