"""The comparison across data sets: its sentence, tables, critical-difference diagram and plot of cost."""

from collections.abc import Iterator

import numpy as np

from marginlab._words import count_of
from marginlab.report.analysis.cells import metric_names
from marginlab.report.analysis.ranks import Ranks
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import LEVEL
from marginlab.report.rendering.document import Picture, Table
from marginlab.report.rendering.lines import look
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.phrases import NOTHING, fixed, heading, listed, p_value, significant
from marginlab.report.rendering.style import (
    COLOURS,
    add_legend,
    literal,
    log_scale,
    make_taller,
    new_figure,
    widest,
)
from marginlab.study.planning.plan import Experiment


def headline_ranks(results: Results, experiment: Experiment) -> list[Ranks]:
    """Those by its first metric, one for each swept setting."""
    own = (each for each in results.ranks if each.methods[0].experiment is experiment)
    return [each for each in own if each.metric.name == metric_names(experiment)[0]]


def rank_findings(results: Results, experiment: Experiment) -> list[str]:
    """A test that could not have succeeded has found nothing, not even that the methods are alike."""
    return [_sentence(ranks) for ranks in headline_ranks(results, experiment) if ranks.can_be_tested]


def _sentence(ranks: Ranks) -> str:
    first, *others = ranks.order
    names, setting = [each.label for each in ranks.methods], ranks.methods[0].cell.setting
    where = f"Over {_data_sets(ranks)}" + (f" at {setting}" if setting else "")
    rank = f"mean rank of {ranks.mean_ranks[first]:.2f}"
    if ranks.friedman_p >= LEVEL:
        p = _equal(ranks.friedman_p)
        return f"{where}, Friedman's test finds no difference between the methods (p {p})."
    if close := [names[other] for other in others if not ranks.differ(first, other)]:
        return f"{where}, {names[first]} has the best {rank}, but cannot be told apart from {listed(close)}."
    return f"{where}, {names[first]} is best, with a {rank}."


def rank_parts(
    experiment: Experiment, results: Results, page: Page
) -> Iterator[tuple[Table, Table, Picture, Picture]]:
    """The ranks, the pairs' wins, the diagram and the plot of cost."""
    for number, ranks in enumerate(headline_ranks(results, experiment), 1):
        name = f"{experiment.name}.ranks"
        if number > 1:
            name += f".{number}"
        yield (
            _ranks(ranks, name),
            _pairs(ranks, name),
            _diagram(ranks, name, page),
            _cost(ranks, name, page),
        )


def _title(ranks: Ranks) -> str:
    first = ranks.methods[0]
    title, setting = first.experiment.title, first.cell.setting
    return f"{title} ({setting})" if setting else title


def _data_sets(ranks: Ranks) -> str:
    """Such as "6 data sets", or with the reason why the experiment names more."""
    count, named = len(ranks.table), sum(len(row[0]) for row in ranks.table)
    if count == named:
        return count_of(count, "data set")
    return (
        f"{count_of(count, 'independent data set')} (of {named}, since those with the same training data "
        "count as one)"
    )


def _too_few(ranks: Ranks) -> str:
    return (
        f"A test of {len(ranks.methods)} methods needs at least {ranks.fewest_to_test} independent data sets."
    )


def _equal(p: float) -> str:
    return p_value(p).replace("<", "< ") if p < 0.001 else f"= {p_value(p)}"


def _seconds(ranks: Ranks) -> np.ndarray:
    """The geometric mean over the data sets, with tuning."""
    return np.exp(np.log((ranks.means("seconds") + ranks.means("tuning_seconds")).clip(1e-4)).mean(axis=0))


def _ranks(ranks: Ranks, name: str) -> Table:
    means, seconds, metric = ranks.means(ranks.metric.name).mean(axis=0), _seconds(ranks), ranks.metric
    rows = [
        [
            ranks.methods[at].label,
            f"{ranks.mean_ranks[at]:.2f}",
            fixed(means[at], metric.decimals),
            significant(seconds[at]),
        ]
        for at in ranks.order
    ]
    test = f"Friedman's test gives p {_equal(ranks.friedman_p)}." if ranks.can_be_tested else _too_few(ranks)
    caption = (
        f"{_title(ranks)}: means over {_data_sets(ranks)}, where 1 is the best rank by {metric.label}. {test}"
    )
    header = ["Method", "Mean rank", heading(metric), "Seconds"]
    return Table(
        name, caption, "lrrr", header, rows, notes=["Seconds are a geometric mean, and include tuning."]
    )


def _pairs(ranks: Ranks, name: str) -> Table:
    rows = [
        [
            ranks.methods[pair.first].label,
            ranks.methods[pair.second].label,
            *map(str, (pair.wins, pair.ties, pair.losses)),
            p_value(pair.adjusted_p) if ranks.can_be_tested else NOTHING,
        ]
        for pair in ranks.pairs
    ]
    test = "p is Wilcoxon's, after Holm's correction." if ranks.can_be_tested else _too_few(ranks)
    caption = (
        f"{_title(ranks)}: on how many of {_data_sets(ranks)} one method's mean {ranks.metric.label} is "
        f"better than another's, equal or worse. {test}"
    )
    header = ["Method", "Against", "Wins", "Ties", "Losses", "p"]
    return Table(f"{name}.pairs", caption, "llrrrr", header, rows, grouped=True)


def _diagram(ranks: Ranks, name: str, page: Page) -> Picture:
    order, cliques, count = ranks.order, ranks.cliques() if ranks.can_be_tested else [], len(ranks.methods)
    labels = [
        literal(f"{each.label} ({rank:.2f})", page, 0.28 * page.column)
        for each, rank in zip(ranks.methods, ranks.mean_ranks, strict=True)
    ]
    half, top = (count + 1) // 2, 0.5 * len(cliques) + 1
    line = 0.1 + 0.12 * max(label.count("\n") + 1 for label in labels)
    figure, (axes,) = new_figure(min(page.column, 3.2 + 2 * widest(labels)), 0.6 + line * (top + half))
    for place, at in enumerate(order):
        is_left = place < half
        depth, edge = top + (place if is_left else count - 1 - place), 0.9 if is_left else count + 0.1
        axes.plot([ranks.mean_ranks[at]] * 2 + [edge], [0, depth, depth], color=COLOURS[-2], linewidth=0.7)
        side = {"ha": "right" if is_left else "left", "xytext": (-3 if is_left else 3, 0)}
        axes.annotate(labels[at], (edge, depth), textcoords="offset points", va="center", **side)
    for number, clique in enumerate(cliques, 1):
        ends = ranks.mean_ranks[clique[0]] - 0.03, ranks.mean_ranks[clique[-1]] + 0.03
        axes.plot(ends, [0.5 * number] * 2, color=COLOURS[0], linewidth=3)
    axes.set(
        xlim=(0.9, count + 0.1),
        ylim=(top + half - 0.5, 0),
        yticks=[],
        xticks=range(1, count + 1, 1 + count // 12),
    )
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.grid(False)
    bars = (
        "A bar joins methods that Friedman's test, and then Wilcoxon's with Holm's correction, cannot tell "
        f"apart at the {LEVEL:.0%} level."
    )
    caption = f"{_title(ranks)}: mean ranks by {ranks.metric.label}, with the best on the left. "
    caption += bars if ranks.can_be_tested else _too_few(ranks)
    return Picture(name, caption, figure)


def _cost(ranks: Ranks, name: str, page: Page) -> Picture:
    width = min(page.column, 4.5)
    figure, (axes,) = new_figure(width, 0.6 * width)
    points = zip(ranks.methods, _seconds(ranks), ranks.means(ranks.metric.name).mean(axis=0), strict=True)
    handles = {
        method.label: axes.plot(x, y, ls="", markersize=6, **look(at))[0]
        for at, (method, x, y) in enumerate(points)
    }
    log_scale(axes, "x")
    axes.set(xlabel="Seconds to tune and train", ylabel=literal(heading(ranks.metric), page, 2))
    make_taller(figure, add_legend(figure, handles, page, width))
    caption = (
        f"{_title(ranks)}: the mean {ranks.metric.label} over the data sets, against the geometric "
        "mean of the time."
    )
    return Picture(f"{name}.cost", caption, figure)
