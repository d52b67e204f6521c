"""An experiment's finding: what beats its baseline, by how much, and where that ends."""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.estimates import MOST_RUNS, gain
from marginlab.report.analysis.grids import SIZES, Grid
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import LEVEL
from marginlab.report.rendering.effects import effects_sentence
from marginlab.report.rendering.further_tests import sentences_of_tests
from marginlab.report.rendering.phrases import (
    capitalised,
    gap_text,
    listed,
    points,
    size_label,
    with_interval,
)
from marginlab.report.rendering.ranks import rank_findings
from marginlab.report.rendering.standings import MOST_NAMED, Standings, among, at_how_many, at_which, where
from marginlab.study.planning.plan import Experiment

_MOST_SENTENCES = 3
_MOST_WITH_SIZES = 3


def finding(experiment: Experiment, results: Results) -> str | None:
    """One to three sentences. None for a control, or where no cell has a mean."""
    grids = list(results.grids(experiment))
    places = [Standings(grid, same_data) for grid in grids for same_data in grid.same_data().values()]
    places = [place for place in places if place.ranked]
    if experiment.control or not places:
        return None
    by_size = len(grids) == 1 and len(grids[0].data_keys) == 1 and grids[0].data_keys[0] in SIZES
    if by_size:
        places.sort(key=lambda place: place.first.rows)
    tested = [place for place in places if place.gains]
    if all(place.is_guesswork for place in places):
        sentences = ["No method is shown to beat always answering the largest class."]
    elif not tested:
        sentences = list(_untested(places, by_size=by_size))
    elif by_size or len(places) == 1:
        sentences = list(_by_size(tested, results))
    else:
        sentences = list(_across_data(tested, results))
    if tested and len(grids) == 1:
        subject = _subject(tested, results).cell.method
        sentences[2:2] = list(sentences_of_tests(grids[0], results, subject))[:1]
    ranks = rank_findings(results, experiment)
    if len(ranks) == 1:
        sentences[_MOST_SENTENCES - 1 :] = ranks
    return " ".join(sentences[:_MOST_SENTENCES])


def _is_proposed(result: CellResult, results: Results) -> bool:
    """A finding is first of all about the user's own ideas, or those of a paper whose claims are tested."""
    if result.runs[0].own_code:
        return True
    return bool(results.output.claims and result.paper and result.paper.proposes(result))


def _subject(places: list[Standings], results: Results) -> CellResult:
    """A result of the method that the finding follows from place to place."""
    leads = defaultdict(list)
    for place in places:
        for result, lead in place.gains.items():
            leads[result.cell.method].append((result, lead.size.mean, result in place.winners))

    def interest(method: str) -> tuple[bool, int, float]:
        own, sizes, wins = zip(*leads[method], strict=True)
        return _is_proposed(own[0], results), sum(wins), fmean(sizes)

    return leads[max(leads, key=interest)][0][0]


def _untested(places: list[Standings], *, by_size: bool) -> Iterator[str]:
    """There is one method, or the baseline has no mean, or there are too few runs."""
    place = places[-1] if by_size else places[0]
    best, there = place.ranked[0], capitalised(where(place, places))
    if not place.grid.baselines:
        yield f"{there}, {place.name(best)} has {place.score(best)}."
        first = places[0].ranked[0]
        if by_size and first is not best and (step := gain([(1, best), (-1, first)], place.metric)):
            yield f"Its gain since {size_label(first)} is {points(step, place.metric)}."
        return
    yield f"{there}, the best mean{among(place)} is {place.score(best)}, by {place.name(best)}."
    baseline = next(
        iter(place.grid.baselines[r] for r in place.same_data.results if r in place.grid.baselines)
    )
    if not baseline.spread():
        yield f"The baseline, {place.name(baseline)}, has no result ({gap_text(baseline) or 'unavailable'})."
    elif len(place.ranked) > 1:
        yield "One run cannot say whether that is chance: a test needs 2 repeats, and 5 would do better."


def _by_size(places: list[Standings], results: Results) -> Iterator[str]:
    """At the smallest size where something wins, and then onward."""
    place = next((each for each in places if each.winners), None)
    place = place or next((each for each in places if not each.is_guesswork), places[0])
    subject, there = _subject([place], results), where(place, places) + among(place, ",")
    if place.winners:
        yield f"{capitalised(there)}, {_against_baseline(place, subject)}."
        if later := places[places.index(place) + 1 :]:
            yield _where_it_ends(subject if subject in place.winners else place.winners[0], place, later)
    else:
        yield _without_a_winner(place, subject, there, len(places))
    effects = results.effects[place.grid.name]
    if effects and (sentence := effects_sentence(place.grid, effects)):
        yield sentence
    if not place.winners:
        yield from _too_small(place, next(iter(place.gains)), subject)
    if len(places) > 1 and not _is_proposed(subject, results):
        last, best = places[-1], places[-1].ranked[0]
        yield f"With {size_label(best)}, {last.name(best)} has the best mean, {last.score(best)}."
    elif place.winners or subject is next(iter(place.gains)):
        yield from _against_best_rival(place, subject, names_the_size=len(places) > 1)


def _without_a_winner(place: Standings, subject: CellResult, there: str, sizes: int) -> str:
    lead, baseline, name = place.gains[subject], place.grid.baselines[subject], place.name(subject)
    if sizes > 1:
        own = f"{there}, {name} {place.relation(lead, baseline, 'it')}"
        return f"Nothing is shown to beat {place.name(baseline)} at any size, and {own}."
    if len(place.gains) == 1:
        return f"{capitalised(there)}, {name} {place.relation(lead, baseline)}."
    own = f"{name} {place.relation(lead, baseline, 'it')}"
    return f"{capitalised(there)}, nothing is shown to beat {place.name(baseline)}, and {own}."


def _against_baseline(place: Standings, subject: CellResult) -> str:
    own = f"{place.name(subject)} {place.relation(place.gains[subject], place.grid.baselines[subject])}"
    others = [result for result in place.winners if result is not subject]
    if not others:
        return own
    if len(others) >= _MOST_WITH_SIZES:
        names = [place.name(result) for result in others]
        many = listed(names) if len(names) <= MOST_NAMED else f"{len(names)} other methods"
        if subject in place.winners:
            return f"{own}, and {many} beat it too"
        return f"{own}, but {many} beat it, by up to {points(place.gains[others[0]].size, place.metric)}"
    first, *rest = others
    sizes = [
        f"{place.name(first)} beats it by {with_interval(place.gains[first].size, place.metric.decimals)}",
        *(f"{place.name(r)} by {with_interval(place.gains[r].size, place.metric.decimals)}" for r in rest),
    ]
    return f"{own}; {listed(sizes)}"


def _where_it_ends(result: CellResult, start: Standings, later: list[Standings]) -> str:
    method, name = result.cell.method, start.name(result)
    line = [(place, own) for place in [start, *later] if (own := place.result_of(method))]
    last_win = max(at for at, (place, own) in enumerate(line) if own in place.winners)
    place, own = line[min(last_win + 1, len(line) - 1)]
    lead = points(place.gains[own].size, place.metric)
    if len(line) == 1:
        return f"With more examples, {name} could not be tested."
    if last_win == len(line) - 1:
        return f"With {size_label(own)}, {place.name(own)} still leads by {lead}."
    return (
        f"The lead of {result.label} is shown up to {size_label(line[last_win][1])}, and at {own.rows:,} the "
        f"difference is {lead}."
    )


def _against_best_rival(place: Standings, subject: CellResult, *, names_the_size: bool) -> Iterator[str]:
    """The best of the methods that are neither the subject nor the baseline."""
    taken = (subject.cell.method, place.grid.experiment.baseline)
    rival = next((result for result in place.ranked if result.cell.method not in taken), None)
    leads = (contest.lead(subject, rival) for contest in place.grid.contests() if rival)
    if rival and (lead := next(filter(None, leads), None)):
        start = f"With {size_label(subject)}, " if names_the_size else ""
        yield f"{start}{place.name(subject)} {place.relation(lead, rival)}."


def _too_small(place: Standings, best: CellResult, subject: CellResult) -> Iterator[str]:
    """Where the largest gain is neither shown nor shown to be small, say what it would take."""
    lead, folds = place.gains[best], place.grid.experiment.folds
    if lead.is_win or lead.is_loss or place.is_level(lead, place.grid.baselines[best]):
        return
    start = "This design is too small to show a gap of that size"
    if best is not subject:
        largest = f"{place.name(best)} has the largest gain, {points(lead.size, place.metric)}"
        start = f"{largest}, but this design is too small to show such a gap"
    runs = lead.size.runs_needed(LEVEL / place.same_data.family_size)
    # A series has one set of folds, which cannot be repeated.
    if runs and not (folds and best.data and best.data.in_order):
        yield f"{start}: about {math.ceil(runs / (folds or 1))} repeats would do."
    elif lead.size.lasting.value:
        yield f"{start}: it would take more {'rows' if folds else 'test rows'}, and not only more repeats."
    elif lead.size.per_run:
        yield f"{start}, and {MOST_RUNS} repeats would not do either."


def _across_data(places: list[Standings], results: Results) -> Iterator[str]:
    subject = _subject(places, results)
    line = {place: own for place in places if (own := place.result_of(subject.cell.method))}
    leads = {place: place.gains[own] for place, own in line.items()}
    wins = sorted((p for p in line if line[p] in p.winners), key=lambda place: leads[place].size.mean)
    baseline, metric = next(iter(line)).grid.baselines[subject].label, places[0].metric
    is_alone = subject.cell.method == subject.experiment.baseline
    name, baseline = (
        (f"The best setting of {baseline}", "the first") if is_alone else (subject.label, baseline)
    )

    def lead_at(place: Standings) -> str:
        return f"{points(leads[place].size, metric)} {where(place, places)}"

    best = max(line, key=lambda place: leads[place].size.mean)
    if len(wins) > 1:
        most = f"{with_interval(leads[wins[-1]].size, metric.decimals)} {where(wins[-1], places)}"
        span = f"with a lead from {lead_at(wins[0])} to {most}"
        yield f"{name} beats {baseline} {at_how_many(len(wins), list(line))}, {span}."
    elif wins:
        yield f"{name} beats {baseline} {at_how_many(1, list(line))}, by {lead_at(wins[0])}."
    else:
        yield f"{name} is nowhere shown to beat {baseline}: at best, the difference is {lead_at(best)}."
    losses = [place for place in line if leads[place].is_loss]
    undecided = [place for place in line if place not in wins and place not in losses]
    rest = []
    if losses:
        worst = min(losses, key=lambda place: leads[place].size.mean)
        by = f"{'by up to' if len(losses) > 1 else 'by'} {points(leads[worst].size.negated(), metric)}"
        rest.append(f"it is behind {at_which(losses, places)}, {by}")
    if undecided and wins:
        rest.append(f"no difference is shown {at_which(undecided, places)}")
    if rest:
        yield f"{capitalised(', and '.join(rest))}."
    if not wins:
        yield from _too_small(best, line[best], line[best])
    yield from _other_winners(places, subject, baseline)


def _other_winners(places: list[Standings], subject: CellResult, baseline: str) -> Iterator[str]:
    wins = defaultdict(list)
    for place in places:
        for result in (result for result in place.winners if result.cell.method != subject.cell.method):
            wins[result.label].append(place.gains[result].size)
    if not wins:
        return
    metric = places[0].metric
    first, *others = sorted(wins, key=lambda label: (-len(wins[label]), -max(e.mean for e in wins[label])))
    largest = points(max(wins[first], key=lambda size: size.mean), metric)
    rest = ""
    if others:
        names = listed(others) if len(others) <= MOST_NAMED else f"{len(others)} other methods"
        rest = f", and {names} also {'beats' if len(others) == 1 else 'beat'} it in places"
    by = "by up to" if len(wins[first]) > 1 else "by"
    yield f"{first} beats {baseline} {at_how_many(len(wins[first]), places)}, {by} {largest}{rest}."


def enough_labels(grid: Grid) -> Iterator[str]:
    """Whether the method with the best mean on most rows still gained from the last of them."""
    metric, rankings = grid.metric, [ranking for ranking in grid.rankings() if ranking.whole]
    if grid.axis not in SIZES or len(grid.data_keys) > 1 or len(rankings) < 3:
        return
    *smaller, largest = sorted(rankings, key=lambda ranking: grid.cells[ranking.places[0]].rows)
    row, best = largest.places[0][0], grid.cells[largest.places[0]]
    before = grid.cells[row, smaller[-1].places[0][1]]
    step = gain([(1, best), (-1, before)], metric)
    if grid.contest(largest.places).beats_guessing is False or not step:
        return
    if step.low > 0:
        answer = "more labels would probably help"
    else:
        is_level = metric.in_percent and step.high < 1
        answer = "more labels would add little" if is_level else "it is open whether more would help"
    change = f"From {before.rows:,} to {size_label(best)}, {grid.label(row)} gained {points(step, metric)}"
    yield f"On {best.dataset}, {answer}. {change}."
