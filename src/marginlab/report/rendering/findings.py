"""What the results say: the plain answer that opens a report, and the verdicts on the papers' claims."""

import math
from collections import Counter
from collections.abc import Iterator

from marginlab._words import count_of
from marginlab.report.analysis.claims import CLAIMS, Test, paired, tests_of
from marginlab.report.analysis.comparison import compare
from marginlab.report.analysis.labels import method_label
from marginlab.report.analysis.results import Grid, Results
from marginlab.report.analysis.statistics import LEVEL, Interval, holm, seed_interval
from marginlab.report.rendering.document import Bold, Section, Table
from marginlab.report.rendering.wording import listed, p_value, significant, size_label

# Fewer cannot pass a sign test at 5%, however steady the runs are.
_LEAST_TEST_ROWS_AHEAD = 6


def verdict_counts(results: Results) -> Counter[str]:
    return Counter(found.verdict for result in results.cells if not result.gap and (found := compare(result)))


def opening(results: Results) -> Section:
    paragraphs = []
    if missing := len(results.plan.runs) - len(results.records):
        paragraphs.append(
            f"This report is incomplete: {missing:,} of {count_of(len(results.plan.runs), 'run')} are still "
            "to be trained, or failed. Their cells are marked as missing."
        )
    if diverged := sum(record["status"] == "diverged" for record in results.records.values()):
        paragraphs.append(f"{count_of(diverged, 'run')} diverged. A cell with such a run has no mean.")
    counts = verdict_counts(results)
    if judged := counts["agrees"] + counts["better"] + counts["worse"]:
        paragraphs.append(
            f"Against the papers, over {count_of(judged, 'comparable result')}: "
            f"{counts['agrees']} in agreement, {counts['better']} better and {counts['worse']} worse."
        )
    points = [
        sentence
        for grid in results.grids()
        for sentence in (*answers(grid, titled=_shares_data(grid, results)), *enough_labels(grid))
    ]
    if any("paired" in point for point in points):
        paragraphs.append(
            f"Below, a lead is clear if it holds against every other method at the {LEVEL:.0%} level, "
            "in tests paired by seed with Holm's correction. They cover chance in training, not in the "
            f"choice of test examples, so a lead of under {_LEAST_TEST_ROWS_AHEAD} of those never counts."
        )
    return Section("In short", paragraphs, points)


def _shares_data(grid: Grid, results: Results) -> bool:
    """Whether the data set's name alone would leave open which experiment is meant."""
    datasets = {result.cell.dataset for result in grid.cells.values()}
    return any(r.cell.dataset in datasets and r.experiment is not grid.experiment for r in results.cells)


def answers(grid: Grid, *, titled: bool = False) -> Iterator[str]:
    """The best method at each size, by how much, and how sure."""
    rankings = [ranked for column in grid.columns if (ranked := grid.ranked(column))]
    if not rankings:
        return
    metric = grid.experiment.metric
    if grid.experiment.axis not in (None, "percent", "count"):
        if len(grid.methods) > 1:
            wins = Counter(method_label(ranked[0].cell.method) for ranked in rankings).most_common()
            (leader, most), rest = wins[0], [f"{method} at {count}" for method, count in wins[1:]]
            lead = f"{leader} has the best mean at {most} of {count_of(len(rankings), 'setting')}"
            gaps = any(result.gap for result in grid.cells.values())
            yield f"{grid.title}{', among the methods that finished' * gaps}: {listed([lead, *rest])}."
        return
    for best, *others in rankings:
        found = best.spread()
        assert found is not None
        place, name = f"{best.cell.dataset}, {size_label(best)}", method_label(best.cell.method)
        if titled:
            place = f"{grid.title} ({place})"
        if len(others) + 1 < len(grid.methods):
            place += ", among the methods that finished"
        if not others:
            yield f"{place}: {name} has {found.mean:.2f}% {metric}."
            continue
        leads = [seed_interval(paired(best, other, "accuracy")) for other in others]
        runner_up = others[0].spread()
        assert runner_up is not None
        sentence = (
            f"{place}: {name} is best, with {found.mean:.2f}% {metric}, "
            f"{abs(found.mean - runner_up.mean):.2f} points ahead of {method_label(others[0].cell.method)}"
        )
        if leads[0] is None:
            yield f"{sentence}. One run cannot say how sure that is."
            continue
        least = 100 * _LEAST_TEST_ROWS_AHEAD / best.test_rows
        adjusted = holm([lead.p if lead and lead.mean >= least else 1.0 for lead in leads])
        close = [
            method_label(other.cell.method) for other, p in zip(others, adjusted, strict=True) if p >= LEVEL
        ]
        rivals = listed(close if len(close) <= 3 else [f"{len(close)} other methods"]) if close else ""
        sure = f"The lead over {rivals} could be chance." if close else "The lead is clear."
        interval = f"{leads[0].low:.2f} to {leads[0].high:.2f}".replace("-", "−")
        yield f"{sentence} (paired 95% interval {interval}). {sure}"


def enough_labels(grid: Grid) -> Iterator[str]:
    """How many examples bring the best method within a point of where all of them bring it."""
    leaders = sorted(
        (ranked[0] for column in grid.columns if (ranked := grid.ranked(column))), key=lambda r: r.rows
    )
    if grid.experiment.axis not in ("percent", "count") or len(leaders) < 3:
        return
    means = [found.mean for leader in leaders if (found := leader.spread("accuracy"))]
    enough = next(leader for leader, mean in zip(leaders, means, strict=True) if mean >= means[-1] - 1)
    if enough is leaders[-1]:
        yield (
            f"{enough.cell.dataset}: more labels would probably help. The step from "
            f"{leaders[-2].rows:,} to {size_label(enough)} still gained "
            f"{means[-1] - means[-2]:.2f} points."
        )
    else:
        most = leaders[-1].rows
        yield f"{enough.cell.dataset}: {size_label(enough)} come within a point of the result with {most:,}."


def judge(tests: list[Test]) -> list[tuple[Test, Interval, float, str]]:
    """Each test with its interval, its p-value after Holm's correction over all of them, and its verdict."""
    measured = [(test, found) for test in tests if (found := seed_interval(test.values, test.limit))]
    judged = []
    for (test, found), p in zip(measured, holm([found.p for _, found in measured]), strict=True):
        as_claimed = (found.mean > test.limit) == test.above
        judged.append((test, found, p, "undecided" if p >= LEVEL else "holds" if as_claimed else "fails"))
    return judged


def claims_section(results: Results) -> Iterator[Section]:
    judged = judge(tests_of(results))
    if not judged:
        return
    points, tables = [], []
    for claim, words in CLAIMS.items():
        verdicts = Counter(verdict for test, *_, verdict in judged if test.claim == claim)
        tally = [f"{word} in {verdicts[word]}" for word in ("holds", "fails", "undecided") if verdicts[word]]
        outcome = listed(tally) if tally else ""
        total = count_of(verdicts.total(), "test")
        points.append(
            f"{words}: {outcome} of {total}." if verdicts else f"{words}: not tested by this study."
        )
    for name, paper, is_gamm in (("nets", "margin-bound nets", False), ("gamm", "GAMM", True)):
        rows: list[list[str]] = []
        previous = None
        for test, found, p, verdict in judged:
            if test.claim.startswith("gamm") != is_gamm:
                continue
            if test.claim != previous:
                rows.append([Bold(CLAIMS[test.claim]), *[""] * 6])
            previous = test.claim
            rows.append(_claim_row(test, found, p, verdict))
        caption = (
            f"The claims about {paper}. Each quantity is paired by seed and averaged over the cells that "
            "bear on it, which gives n values. Differences are in percentage points; × marks a geometric "
            "mean. Intervals are Student's, at 95%. p is two-sided, after Holm's correction over "
            f"all {len(judged)} tests."
        )
        header = ["Quantity", "Claim", "Mean", "Interval", "n", "p", "Verdict"]
        if rows:
            tables.append(Table(f"_claims.{name}", caption, "prrrrrl", header, rows))
    limits = "The papers put no number on “near”, “little” or “about”, so the limits in the tables are ours."
    yield Section("The papers' claims", [limits], points, tables)


def _claim_row(test: Test, found: Interval, p: float, verdict: str) -> list[str]:
    def shown(value: float) -> str:
        return significant(math.exp(min(value, 700))) if test.is_ratio else f"{value:.2f}".replace("-", "−")

    times = "×" * test.is_ratio
    value = math.exp(test.limit) if test.is_ratio else test.limit
    limit = f"{'>' if test.above else '<'}\u00a0{value:.4g}{times}"
    interval = f"{shown(found.low)} to {shown(found.high)}"
    return [test.quantity, limit, shown(found.mean) + times, interval, str(found.n), p_value(p), verdict]
