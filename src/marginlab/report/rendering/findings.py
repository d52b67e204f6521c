"""What the results say: the plain answer that opens a report."""

from collections import Counter
from collections.abc import Iterator

from marginlab._words import count_of
from marginlab.features.leaks import telling_sentence
from marginlab.report.analysis.cells import lead
from marginlab.report.analysis.grids import SIZES, Grid, Place, Ranking
from marginlab.report.analysis.labels import short_key
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import LEVEL, holm, seed_interval
from marginlab.report.rendering.agreement import agreement_sentences
from marginlab.report.rendering.document import Section
from marginlab.report.rendering.phrases import fixed, listed, size_label, unavailable_notes
from marginlab.study.settings.output import METRICS

# Fewer cannot pass a sign test at 5%, however steady the runs are.
_LEAST_TEST_ROWS_AHEAD = 6


def opening(results: Results) -> Section:
    datasets = {result.cell.dataset: result.data for result in results.cells if result.data}
    paragraphs = [
        f"{name}: {telling_sentence(data.telling)}" for name, data in datasets.items() if data.telling
    ]
    if missing := len(results.plan.runs) - len(results.records):
        paragraphs.append(
            f"This report is incomplete: {missing:,} of {count_of(len(results.plan.runs), 'run')} have not "
            "been trained, or failed. Their cells say “not run”, or how many runs are missing."
            + " A mean of fewer runs than planned is marked with its n."
            * results.output.partial
        )
    if diverged := sum(record["status"] == "diverged" for record in results.records.values()):
        paragraphs.append(f"{count_of(diverged, 'run')} diverged. A cell with such a run has no mean.")
    paragraphs += filter(None, [" ".join(agreement_sentences(results)), *_metric_warnings(results)])
    grids = list(results.grids())
    points = [
        sentence
        for grid in grids
        for sentence in (*answers(grid, titled=_shares_data(grid, results)), *enough_labels(grid))
    ]
    if any("paired" in point for point in points):
        counts_rows = any(map(_counts_rows, grids))
        paragraphs.append(
            f"Below, a lead is clear if it holds against every other method at the {LEVEL:.0%} level, "
            "in tests paired by seed with Holm's correction. They cover chance in training, not in the "
            "choice of test examples"
            + (
                f", so a lead of under {_LEAST_TEST_ROWS_AHEAD} of those never counts."
                if counts_rows
                else "."
            )
        )
    if any(_sweeps_methods(grid) and grid.rankings() for grid in grids):
        paragraphs.append(
            "The best of a method's swept settings is picked by its test score, which flatters it. "
            "To choose a setting on the training rows, tune it."
        )
    return Section("In short", paragraphs, points)


def answers(grid: Grid, *, titled: bool = False) -> Iterator[str]:
    """The best method at each size, by how much, and how sure."""
    rankings = grid.rankings()
    if not rankings:
        return
    if grid.axis in (None, *SIZES) and not set(grid.row_keys) & set(grid.data_keys):
        yield from (_answer(grid, ranking, titled) for ranking in rankings)
        return
    where = grid.title + _among(grid, whole=all(result.spread() for result in grid.results))
    if len({row.method for row in grid.rows}) > 1:
        wins = Counter(grid.method_label(places[0][0]) for places, _ in rankings).most_common()
        (leader, most), rest = wins[0], [f"{method} at {count}" for method, count in wins[1:]]
        first = f"{leader} has the best mean at {most} of {count_of(len(rankings), 'setting')}"
        yield f"{where}: {listed([first, *rest])}."
    if grid.axis and not grid.data_keys:
        row, column = best = grid.ranked(grid.cells)[0]
        varies = len({tuple(grid.cells[row, each].cell.runs) for each in grid.columns}) > 1
        at = f" at {short_key(grid.axis, grid.experiment.axes)} = {column}" * varies
        yield f"{where}: the best mean of all is {_score(grid, best)}, by {grid.label(row)}{at}."


def enough_labels(grid: Grid) -> Iterator[str]:
    """How many examples bring the best method within a point of where all of them bring it."""
    metric = grid.metric
    if grid.axis not in SIZES or len(grid.data_keys) > 1 or not metric.in_percent:
        return
    # A size that only some methods finished is no fair yardstick for the others.
    rankings = grid.rankings()
    fullest = max((len(places) for places, _ in rankings), default=0)
    leaders = sorted(
        (grid.cells[places[0]] for places, _ in rankings if len(places) == fullest), key=lambda r: r.rows
    )
    if len(leaders) < 3:
        return
    sign = 1 if metric.higher_is_better else -1
    means = [sign * found.mean for leader in leaders if (found := leader.spread())]
    enough = next(leader for leader, mean in zip(leaders, means, strict=True) if mean >= means[-1] - 1)
    if enough is leaders[-1]:
        yield (
            f"{enough.cell.dataset}: more labels would probably help. The step from "
            f"{leaders[-2].rows:,} to {size_label(enough)} still gained "
            f"{fixed(means[-1] - means[-2], metric.decimals)} points."
        )
    else:
        most = leaders[-1].rows
        yield f"{enough.cell.dataset}: {size_label(enough)} come within a point of the result with {most:,}."


def _metric_warnings(results: Results) -> Iterator[str]:
    names = dict.fromkeys(name for experiment in results.plan.experiments for name in experiment.metrics)
    yield from unavailable_notes(results.cells, list(map(results.output.metric, names)))
    for name in names:
        given = results.output.metrics.get(name)
        if name not in METRICS and not (given and given.better):
            yield (
                f"For {name}, lower is taken to be better. To say which way it is, give the study "
                f"“report: {{metrics: {{{name}: {{better: lower}}}}}}”, or “higher”."
            )


def _shares_data(grid: Grid, results: Results) -> bool:
    """Whether the data set's name alone would leave open which experiment is meant."""
    datasets = {result.cell.dataset for result in grid.results}
    return any(r.cell.dataset in datasets and r.experiment is not grid.experiment for r in results.cells)


def _sweeps_methods(grid: Grid) -> bool:
    return len(grid.data_keys) < len(grid.experiment.axes)


def _counts_rows(grid: Grid) -> bool:
    return grid.metric.reads in ("record", "predictions")


def _among(grid: Grid, whole: bool) -> str:
    if whole:
        return ""
    lacking = any(result.unavailable(grid.metric.name) for result in grid.results)
    return f", among the methods that {'have this metric' if lacking else 'finished'}"


def _mean(grid: Grid, place: Place) -> float:
    found = grid.cells[place].spread()
    assert found is not None
    return found.mean


def _score(grid: Grid, place: Place) -> str:
    metric, value = grid.metric, fixed(_mean(grid, place), grid.metric.decimals)
    return f"{value}% {metric.label}" if metric.in_percent else f"{metric.label} {value}"


def _answer(grid: Grid, ranking: Ranking, titled: bool) -> str:
    first, *rest = ranking.places
    best, name, metric = grid.cells[first], grid.label(first[0]), grid.metric
    # Each rival stands at its own best setting, and the leader's other settings are no rivals.
    rivals = {row.method: (row, column) for row, column in reversed(rest) if row.method != first[0].method}
    others = [place for place in rest if place in rivals.values()]
    place = f"{best.cell.dataset}, {size_label(best)}"
    place = (f"{grid.title} ({place})" if titled else place) + _among(grid, ranking.whole)
    if not others:
        return f"{place}: {name} {'is best, with' if rest else 'has'} {_score(grid, first)}."
    margin = fixed(abs(_mean(grid, first) - _mean(grid, others[0])), metric.decimals)
    sentence = (
        f"{place}: {name} is best, with {_score(grid, first)}, "
        f"{margin}{' points' * metric.in_percent} ahead of {grid.label(others[0][0])}"
    )
    leads = [seed_interval(lead(best, grid.cells[other], metric)) for other in others]
    if leads[0] is None:
        return f"{sentence}. One run cannot say how sure that is."
    least = 100 * _LEAST_TEST_ROWS_AHEAD / best.test_rows if _counts_rows(grid) else 0
    adjusted = holm([each.p if each and each.mean >= least else 1.0 for each in leads])
    close = [grid.method_label(row) for (row, _), p in zip(others, adjusted, strict=True) if p >= LEVEL]
    unsure = listed(close if len(close) <= 3 else [f"{len(close)} other methods"]) if close else ""
    sure = f"The lead over {unsure} could be chance." if close else "The lead is clear."
    interval = f"{fixed(leads[0].low, metric.decimals)} to {fixed(leads[0].high, metric.decimals)}"
    return f"{sentence} (paired 95% interval {interval}). {sure}"
